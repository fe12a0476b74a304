"""What a controller sees and says behind its port."""

import math

import numpy as np
import pytest
from bus_ends import End, Sent
from closed_loop import simulate

from hil.bus.loading import load_layout
from hil.ecu import NO_COMMAND, coded
from hil.ecu.loading import load_controller
from hil.ecu.node import new_node, start_node, step_node
from hil.jit import entry
from hil.plant.vehicle import Vehicle


@entry
def _step(node, tick):
    return step_node(node, tick)


class Listener:
    PERIOD_MS = 10
    PARAMETERS = coded("wheelbase_m", "drive_share_front", "reads_yaw_rate_radps", "sends_outlet_valve")

    def __init__(self):
        self.seen = []

    def step(self, inputs, outputs, parameters):
        self.seen.append(inputs.copy())
        self.coding = parameters.tolist()


def test_it_sees_the_bus_and_the_variant_coding_and_nothing_else():
    listener = Listener()
    simulate("cruise", {"duration_s": 0.2, "vehicle": {"drive": "rear"}}, controller=listener)
    seen = np.array(listener.seen)
    assert listener.coding == pytest.approx((2.7, 0, 1, 0))
    assert np.diff(seen["time_s"]) == pytest.approx(0.01)
    speeds = seen["wheel_speed_radps"][2:]
    assert speeds == pytest.approx(100 / 3.6 / 0.31, rel=0.01)
    assert speeds == pytest.approx(speeds.round(2), abs=1e-9)  # the DBC's resolution
    assert seen["age_s"]["master_pressure_bar"][2:] == pytest.approx(0.007)  # sent at 3 ms in every 10
    assert np.isinf(seen["age_s"]["wheel_pressure_bar"]).all()
    assert not seen["wheel_pressure_bar"].any()


def test_after_a_stall_it_steps_once_and_knows_how_long_it_was():
    listener, layout = Listener(), load_layout(None, None, 0.31)
    node = start_node(new_node(load_controller(listener), layout), Vehicle(), {})
    assert all(_step(node, tick) for tick in (3, 4, 10, 47, 48, 50))
    assert [(each["time_s"], each["dt_s"]) for each in listener.seen] == pytest.approx(
        np.array([(0.003, 0.01), (0.01, 0.007), (0.047, 0.037), (0.05, 0.003)])
    )


def test_no_command_goes_out_as_the_fault_code():
    def step(inputs, outputs):
        outputs.brake_pressure_bar[:2] = NO_COMMAND, 12.5

    layout = load_layout(None, None, 0.31)
    node, bench = (
        start_node(new_node(load_controller(step), layout), Vehicle(), {}),
        End(layout, is_bench=True),
    )
    assert _step(node, 0)
    for row in node.port.outbox.array[: node.port.outgoing]:
        bench.receive(Sent(int(row["can_id"]), row["data"][: row["length"]].tobytes()))
    assert (bench.stamp("brake_pressure_fl"), bench["brake_pressure_fr"]) == (-math.inf, 12.5)


@pytest.mark.parametrize("mode", ["pressure", "torque", "valve"])
def test_a_controller_that_sets_nothing_follows_the_driver(mode):
    changes = {"brake_mode": mode, "driver.master_pressure_bar": [[0.5, 0], [0.6, 50]]}
    idle, none = (simulate(changes=changes, controller=each).metrics for each in (lambda i, o: None, "none"))
    assert idle["mfdd_mps2"] == pytest.approx(none["mfdd_mps2"], rel=0.002)


def test_a_class_starts_afresh_in_every_run():
    class Fading:
        share = 1.0

        def step(self, inputs, outputs):
            self.share *= 0.9995
            outputs.brake_pressure_bar *= 0.4 * self.share

    assert simulate(controller=Fading).metrics == simulate(controller=Fading).metrics
