"""A 1 ms frame from python-can alone: baseline_sender.py sleep|send_periodic CHANNEL CAN_ID SECONDS"""

import sys
import time

sys.modules["asammdf"] = None  # python-can would spend a second importing it

import can  # noqa: E402

PERIOD_S = 0.001


def sleep(bus: can.BusABC, message: can.Message, duration_s: float) -> None:
    deadline_s = time.perf_counter()
    end_s = deadline_s + duration_s
    while (deadline_s := deadline_s + PERIOD_S) < end_s:
        if (wait_s := deadline_s - time.perf_counter()) > 0:
            time.sleep(wait_s)
        bus.send(message)


def send_periodic(bus: can.BusABC, message: can.Message, duration_s: float) -> None:
    task = bus.send_periodic(message, PERIOD_S)
    time.sleep(duration_s)
    task.stop()


if __name__ == "__main__":
    method, channel, can_id, seconds = sys.argv[1:]
    with can.Bus(channel, "slcan", sleep_after_open=0, ignore_config=True) as opened:
        frame = can.Message(arbitration_id=int(can_id), is_extended_id=False, data=bytes(8))
        {"sleep": sleep, "send_periodic": send_periodic}[method](opened, frame, float(seconds))
