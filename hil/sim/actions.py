"""An action: at this step, set that control. It needs no numba, so the live view's server shares it."""

from hil.jit.structs import Struct

END, PEDAL, THROTTLE, STEERING, ROAD, FIRST_FAULT = range(6)  # a control's number
IGNITION_KEY, RESET, FIRST_SIGNAL = range(FIRST_FAULT, FIRST_FAULT + 3)  # a script's, in place of the faults
FRAME = -1  # in place of a control: the next raw frame
BY_USER, ABANDONED, SCRIPT_TIMED_OUT, SCRIPT_RAISED = 1.0, 2.0, 3.0, 4.0  # the values of END


class Action(Struct):
    step: int
    control: int
    value: float


class Pulse(Struct):
    """By this the tick and the source of its live actions know that the other is alive."""

    server_beats: int
    tick: int  # of the last report
