"""A CAN wire in simulated time, between an adapter's CAN controller and an ECU."""

import collections
import math
import threading
from typing import NamedTuple

import can

WARNING, PASSIVE, BUS_OFF = 96, 128, 256  # of the transmit error counter
NO_ACK = "no acknowledgement"  # an event for the host, as frames and new states are


class Delivery(NamedTuple):
    frame: can.Message
    queued_s: float
    arrived_s: float


class CanWire:
    """The lower id wins the wire. A frame that nobody acknowledges is tried again for ever."""

    def __init__(self):
        self.now_s = self._free_s = 0.0
        self.changed = threading.Condition()  # for libraries that are called from threads

        self.room, self.queue = 0, collections.deque()  # the adapter's side
        self.bitrate = self.data_bitrate = None  # as its library was told
        self.is_open, self.is_plugged_in, self.errors, self.refusals = False, True, 0, 0
        self.events = collections.deque()
        self.reports_errors = True  # each try that fails

        self.ecu_bitrate, self.ecu_data_bitrate, self.ecu_on_s = 500_000, 2_000_000, 0.0
        self.respond = lambda frame: ()
        self.ecu_queue, self.delivered = collections.deque(), []

    @property
    def state(self):
        return max(limit for limit in (0, WARNING, PASSIVE, BUS_OFF) if self.errors >= limit)

    def submit(self, frame):
        """Whether the adapter had room for it."""
        if has_room := len(self.queue) < self.room:
            self.queue.append((frame, self.now_s))
        self.refusals += not has_room
        return has_room

    def next_event(self):
        return self.events.popleft() if self.events else None

    def ecu_sends(self, *frames):
        self.ecu_queue.extend((frame, self.now_s) for frame in frames)

    def count_errors(self, errors):
        before, self.errors = self.state, errors
        if self.state != before:
            self.events.append(self.state)

    def advance(self, duration_s):
        with self.changed:
            end_s = self.now_s + duration_s
            while self._carry_one(end_s):
                pass
            self.now_s = end_s
            self.changed.notify_all()

    def _carry_one(self, end_s):
        may_send = self.is_open and self.state < BUS_OFF
        senders = [queue for queue in (self.queue if may_send else (), self.ecu_queue) if queue]
        if not senders:
            return False
        start_s = max(self._free_s, min(queue[0][1] for queue in senders))
        queue = min((q for q in senders if q[0][1] <= start_s), key=lambda q: q[0][0].arbitration_id)
        frame, queued_s = queue[0]
        if (done_s := start_s + self._time_s(frame)) > end_s:
            return False
        self.now_s = self._free_s = done_s
        is_understood = self._rates_agree(frame)
        if queue is self.ecu_queue:
            queue.popleft()
            self.events.extend([frame] * (self.is_open and is_understood))
        elif done_s < self.ecu_on_s or not is_understood:
            self.events.extend([NO_ACK] * self.reports_errors)
            if self.state < PASSIVE or done_s >= self.ecu_on_s:  # alone, a node never goes bus-off
                self.count_errors(self.errors + 8)
        else:
            queue.popleft()
            self.count_errors(max(self.errors - 1, 0))
            self.delivered.append(Delivery(frame, queued_s, done_s))
            self.ecu_sends(*self.respond(frame))
        return True

    def _rates_agree(self, frame):
        rates = [
            (self.bitrate, self.ecu_bitrate),
            *[(self.data_bitrate, self.ecu_data_bitrate)] * frame.is_fd,
        ]
        return all(ours and math.isclose(ours, its, abs_tol=1) for ours, its in rates)

    def _time_s(self, frame):
        """With one stuff bit in ten."""
        header_bits, data_bits = 19 + 20 * frame.is_extended_id, 8 * len(frame.data) + 15 + 13 * frame.is_fd
        fast = self.ecu_data_bitrate if frame.bitrate_switch else self.ecu_bitrate
        return (1.1 * header_bits + 13) / self.ecu_bitrate + 1.1 * data_bits / fast
