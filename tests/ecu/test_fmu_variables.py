import collections
import random
from types import SimpleNamespace

from hil.ecu.fmu_variables import further_ports, ports_of
from hil.ecu.interface import FIRST_READ, INPUTS
from hil.errors import InputError

PIECES = [
    ["", "Bus.", "age_s.", "a.b.c.", "."],
    ["wheel_speed", "WheelSpeed.FL", "yaw_rate", "time_s", "", "é"],
    ["", "", "[0]", "[4]", "[5]", "[1,3]", "[-1]", "[", f"[{'9' * 30}]", "_radps"],
]


def test_random_names_stay_inside_the_inputs_or_are_refused():
    rng, outcomes = random.Random(0), collections.Counter()
    for _ in range(1000):
        variable = SimpleNamespace(
            name="".join(map(rng.choice, PIECES)),
            shape=rng.choice([(), (), (4,), (0,), (5,)]),
            unit=rng.choice([None, None, "km/h", "s", "?"]),
            causality="input",
            type="Real",
            declaredType=None,
        )
        try:
            ports, signals = ports_of([variable], "input")
        except InputError:
            outcomes["refused"] += 1
        else:
            outcomes["taken"] += 1
            ((_, slot, factor, _),) = ports or further_ports(signals, [])[0]
            words = FIRST_READ + 2 if signals else INPUTS.itemsize // 8
            assert 0 <= slot.first < slot.first + slot.size <= words and factor > 0
    assert min(outcomes["refused"], outcomes["taken"]) > 20
