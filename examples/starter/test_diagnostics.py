"""A test that talks to the ECU: to the C example in lockstep, or with `--hil-interface` to a real one."""

import shutil

import pytest

import hil

TEST_FAILED, CONFIRMED = 0x01, 0x08  # bits of a fault code's status


@pytest.fixture
def hil_options(request, tmp_path):
    if request.config.getoption("hil_interface") or request.config.getoption("hil_controller"):
        return {}
    if not shutil.which("cc"):
        pytest.skip("the example ECU needs a C compiler")
    return {"controller": hil.build_ecu(tmp_path).with_suffix(".so")}


def test_a_broken_sensor_leaves_a_code_that_heals(bench):
    with bench.start("drive", duration=4) as run:
        uds = run.uds(tx=0x7E0, rx=0x7E8)
        uds.clear_dtc()
        run.wait(0.5)
        run.inject(kind="silent", target="wheel_speed_fl")
        run.wait_until("command_warning_lamp == 1", within_s=0.5)
        assert [code.id for code in uds.get_dtc_by_status_mask(TEST_FAILED).service_data.dtcs] == [
            0x403500
        ]  # C0035
        run.clear()
        run.set("ignition", 0)
        run.wait(0.5)
        run.set("ignition", 1)
        run.wait_until("command_warning_lamp == 0", within_s=1)
        assert not uds.get_dtc_by_status_mask(TEST_FAILED).service_data.dtcs
        assert uds.get_dtc_by_status_mask(CONFIRMED).service_data.dtcs  # the workshop can still read it
