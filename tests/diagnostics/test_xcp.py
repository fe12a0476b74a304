"""What happens around a run, against an invented ECU and with no clock."""

import collections
import struct
from pathlib import Path
from types import SimpleNamespace

import pytest
from xcp_ecu import ECU, Ecu, reply_frame

from hil import InputError
from hil.diagnostics.daq import daq_plans

Calibrator = pytest.importorskip("hil.api.calibration", exc_type=InputError).Calibrator

DOWNLOAD, START_STOP_SYNCH = 0xF0, 0xDD
VALUES = {"Abs_limit_0": 20, "gain": -0.5}


class Run:
    """It is its own bus too."""

    def __init__(self, ecu):
        self.ecu, self.waiting, self.time_s, self.notes, self.causes = ecu, collections.deque(), 0, [], []
        self.note, self.discard_waiting = self.notes.append, self.waiting.clear

    def bus(self, can_filters):
        return self

    def call(self, request, how, cause):
        self.causes.append(cause)

    def send_quietly(self, message):
        self.waiting.extend(map(reply_frame, filter(None, [self.ecu.answer(bytes(message.data))])))

    def recv(self, timeout):
        self.time_s += 0 if self.waiting else timeout
        return self.waiting.popleft() if self.waiting else None

    def now_s(self):
        return self.time_s

    def wait_a_tick(self):
        self.time_s += 0.001


def around(calibrator, run, values=VALUES, messages=()):
    scenario, stimuli = SimpleNamespace(controller=values), SimpleNamespace(starts_off=False)
    setup = SimpleNamespace(
        scenario=scenario, stimuli=stimuli, layout=SimpleNamespace(messages=messages), controller=""
    )
    return calibrator.around(setup, run)


@pytest.fixture
def ecu():
    return Ecu()


def test_the_ecu_has_the_values_during_a_run_and_its_own_afterwards(a2l_with, ecu):
    with around(Calibrator(a2l_with()), run := Run(ecu)):
        assert ecu.at(0x1000, 2, ECU) == struct.pack(">H", 250)
        assert ecu.at(0x2000, 8, ECU) == struct.pack(">d", -0.5)
    assert (ecu.state, ecu.is_connected, run.causes) == (Ecu().state, False, [])
    assert run.notes == ["XCP set Abs_limit_0 to 20, from 40", "XCP set gain to -0.5, from 0.25"]


def test_they_are_restored_wherever_ctrl_c_comes(a2l_with):
    with around(Calibrator(a2l := a2l_with()), Run(counted := Ecu())):
        assert counted.state != Ecu().state
    for last in range(1, len(counted.commands) + 1):
        run = Run(ecu := Ecu())

        def send(message, run=run, ecu=ecu, last=last):
            Run.send_quietly(run, message)
            if len(ecu.commands) == last:
                raise KeyboardInterrupt

        run.send_quietly = send
        with pytest.raises(KeyboardInterrupt), around(Calibrator(a2l), run):
            pass
        assert ecu.state == Ecu().state


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("brake 1.2.3", "brake 1.2.4", "its EPK is 'brake 1.2.4', and the ECU's is 'brake 1.2.3'"),
        ("BYTE_ORDER_MSB_FIRST", "BYTE_ORDER_MSB_LAST", "the ECU has the other byte order"),
    ],
)
def test_the_file_of_other_firmware_is_refused_before_any_write(a2l_with, ecu, old, new, cause):
    with pytest.raises(InputError, match=f"does not match the firmware: {cause}"):
        around(Calibrator(a2l_with(old, new)), Run(ecu)).__enter__()
    assert DOWNLOAD not in ecu.commands
    assert ecu.state == Ecu().state


@pytest.mark.parametrize(
    ("code", "cause"),
    [(0x25, "ERR_ACCESS_LOCKED. It wants a seed and key"), (0x10, "ERR_CMD_BUSY"), (0x77, "119")],
)
def test_a_negative_response_is_named(a2l_with, ecu, code, cause):
    ecu.refusals[DOWNLOAD] = code
    with pytest.raises(InputError, match=f"refused XCP's DOWNLOAD with {cause}"):
        around(Calibrator(a2l_with()), Run(ecu)).__enter__()
    assert ecu.state == Ecu().state


def test_an_ecu_that_refuses_to_measure_is_restored(a2l_with, ecu):
    ecu.refusals[START_STOP_SYNCH], a2l = 0x2A, a2l_with()
    with pytest.raises(InputError, match="START_STOP_SYNCH with ERR_DAQ_CONFIG"):
        around(Calibrator(a2l), Run(ecu), messages=daq_plans(a2l, ["controller.heat"], [])).__enter__()
    assert ecu.state == Ecu().state


def test_a_timeout_names_both_ids(a2l_with):
    with pytest.raises(InputError, match="No reply on 0x18ef0002 to XCP's CONNECT on 0x18ef0001 within 2 s"):
        around(Calibrator(a2l_with()), Run(SimpleNamespace(answer=lambda _: None))).__enter__()


def test_a_value_that_does_not_read_back_is_refused_and_the_others_are_restored(a2l_with, ecu):
    ecu.protected = range(0x2000, 0x2008)
    with pytest.raises(InputError, match=r"gain was written as -0\.5, and reads back as 0\.25"):
        around(Calibrator(a2l_with()), Run(ecu)).__enter__()
    assert ecu.state == Ecu().state


def test_a_restart_spoils_a_run_only_if_something_was_lost(a2l_with, ecu):
    calibrator = Calibrator(a2l_with())
    with around(calibrator, run := Run(ecu)):
        ecu.restart()
    assert run.causes[0].startswith("The ECU lost Abs_limit_0, gain during the run")
    assert ecu.state == Ecu().state
    with around(calibrator, run := Run(ecu), {"gain": 1}):
        ecu.is_connected = False
    with around(calibrator, run, {}):
        ecu.restart()
    assert run.causes == []


def test_what_could_not_be_restored_is_told_and_restored_later_even_after_a_kill(a2l_with, ecu, caplog):
    (calibrator := Calibrator(a2l_with())).remember_in(memo := Path("memo.json"))
    with around(calibrator, run := Run(ecu)):
        run.ecu = SimpleNamespace(answer=lambda _: None)
    assert "stopped answering" in run.causes[0]
    assert "not restored: Abs_limit_0 = 40, gain = 0.25, page 0 of segment 3" in caplog.text

    (calibrator := Calibrator(a2l_with())).remember_in(memo)
    with around(calibrator, Run(ecu), {"share": 0.1}):
        assert ecu.at(0x2000, 8) == struct.pack(">d", 0.25)
    assert ecu.state == Ecu().state
    assert not memo.exists()
