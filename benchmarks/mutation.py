"""How many generated defects `hil suite` and `hil explore` catch. The figures do not depend on the machine.

python benchmarks/mutation.py [DEFECTS] [SEED]
"""

import random
import sys
import tempfile
from pathlib import Path

import numpy as np
from mutant import EFFECTS, FEATURES

import hil
from hil.bus.loading import BENCH_DBC, BUILT_IN_MAPS
from hil.quantities import TICK_S
from hil.scenarios.conduct import conduct_of
from hil.scenarios.suites import SUITES
from hil.tuning.drive_plan import DRIVE, DrivePlan
from hil.tuning.explore import DEFAULT_RUNS
from hil.tuning.plan import Conditions, sources_of

TARGETS = {"suite": 0.95, "explore": 0.99}
SEED = 20270104  # the monitors and the suite were developed with seeds below 1000
WITNESSES = 300  # drives, of another seed than the exploration's, on which a defect may show its danger
DANGER_WITHIN_S, DANGEROUS_MPS, DANGEROUS_RAD = 2.0, 2.0, np.radians(20)
MOTION = ["vx_mps", "heading_rad"]
FAR = 1e9


def draw_range(dice, feature):
    def band(least, most, narrowest):
        low = dice.uniform(least, most - narrowest)
        return dice.choice([(low, FAR), (-FAR, low + narrowest), (low, low + narrowest * dice.uniform(1, 3))])

    return {
        "speed_kph": dice.choice([band(0, 250, 30)] * 4 + [(-FAR, -dice.uniform(2, 25)), (-3, 3)]),
        "pedal_bar": band(3, 200, 25),
        "steering_deg": (dice.choice([5, 15, 45, 90, 200]) * dice.uniform(1, 1.5), FAR),
        "ay_mps2": (dice.uniform(1, 5), FAR),
        "throttle_nm": (dice.uniform(50, 1500), FAR),
        "lamp": (1, 1),
        "abs": (1, 1),
        "held_s": (dice.uniform(0.5, 5), FAR),
        "presses": (dice.randint(2, 3), FAR),
    }[feature]


def draw_defect(dice):
    """As the mutant's parameters. Half of the regions have two bounds."""
    weights = [4, 3, *[1] * (len(FEATURES) - 2)]
    defect = {"effect": dice.randrange(1, len(EFFECTS)), "size": dice.random()}
    first, second = dice.choices(range(len(FEATURES)), weights, k=2)
    for place, feature in (("first", first), ("second", second)):
        is_open = place == "second" and (second == first or dice.random() < 0.4)
        low, high = (-FAR, FAR) if is_open else draw_range(dice, FEATURES[feature])
        defect |= {place: feature, f"{place}_low": low, f"{place}_high": high}
    return defect


def describe(defect):
    bounds = []
    for place in ("first", "second"):
        low, high = defect[f"{place}_low"], defect[f"{place}_high"]
        if (low, high) != (-FAR, FAR):
            bounds.append(
                f"{low:.3g} <= " * (low > -FAR) + FEATURES[defect[place]] + f" <= {high:.3g}" * (high < FAR)
            )
    return f"{EFFECTS[defect['effect']]} where {' and '.join(bounds)}"


class Trials:
    """Runs in memory, and remembers how the sound controller fared."""

    def __init__(self, folder, seed):
        # The ECU commands the drive torque itself, so that a defect can add some.
        text = BUILT_IN_MAPS["pressure"].read_text().replace("drive_torque_limit =", "drive_torque =")
        (folder / "map.toml").write_text(text)
        self.rig_options = {
            "controller": Path(__file__).with_name("mutant.py"),
            "map": folder / "map.toml",
            "dbc": BENCH_DBC,
        }
        rig = hil.Rig(clock="lockstep", **self.rig_options)
        self._builder, self._sound, self._folder = rig.builder(), {}, folder
        explored, witnessed = (
            DrivePlan(Conditions.of([DRIVE], {"seed": seed + n}, DEFAULT_RUNS), rig) for n in (0, 1)
        )
        self.explored = [explored.source(explored.row(n + 1)).scenario for n in range(DEFAULT_RUNS)]
        self.witnesses = [witnessed.source(witnessed.row(n + 1)).scenario for n in range(WITNESSES)]
        self.envelope = [
            source.scenario for source in sources_of(Conditions.of(["envelope"], {}, 1)).values()
        ]

    def run(self, scenario, defect):
        """Whether it passed, and its motion."""
        scenario = scenario.model_copy(update={"controller": defect})
        setup = self._builder.build(scenario)
        record = self._builder.run_in_memory(setup, list(dict.fromkeys([*setup.judge.channels, *MOTION])))
        score = setup.judge.score(record, scenario, conduct_of(setup, record))
        verdict = "fail" if score.findings and score.findings[0].name == "alive" else score.verdict
        return verdict, np.array([record[name][::10] for name in MOTION])

    def sound(self, scenario):
        if id(scenario) not in self._sound:
            self._sound[id(scenario)] = self.run(scenario, {})
        return self._sound[id(scenario)]

    def is_dangerous(self, defect):
        """By the car's motion alone, beside that with the sound controller, soon after the two part."""
        for scenario in self.witnesses:
            sound, motion = self.sound(scenario)[1], self.run(scenario, defect)[1]
            length = min(sound.shape[1], motion.shape[1])
            apart = np.abs(sound[:, :length] - motion[:, :length])
            start = int(np.argmax(apart.max(axis=0) > 1e-3))
            speed_mps, heading_rad = apart[:, start : start + round(DANGER_WITHIN_S / TICK_S / 10)].max(
                axis=1
            )
            if speed_mps > DANGEROUS_MPS or heading_rad > DANGEROUS_RAD:
                return True
        return False

    def first_catch(self, scenarios, defect):
        """The number of the first run that fails with the defect and passes without it."""
        for number, scenario in enumerate(scenarios, 1):
            if self.run(scenario, defect)[0] == "fail" and self.sound(scenario)[0] == "pass":
                return number
        return None

    def suite_catches(self, defect):
        """The suite `envelope` first, since it is the quickest way to a yes."""
        if self.first_catch(self.envelope, defect):
            return True
        rest = [name for name in SUITES["all"] if name not in SUITES["envelope"]]
        out = Path(tempfile.mkdtemp(dir=self._folder))
        return hil.suite(*rest, parameters=defect, out=out, log=False, **self.rig_options).verdict == "fail"


def main(wanted=200, seed=SEED):
    dice, drawn, caught, drives = random.Random(seed), 0, dict.fromkeys(TARGETS, 0), []
    with tempfile.TemporaryDirectory() as folder:
        trials = Trials(Path(folder), seed)
        if trials.suite_catches({}):
            sys.exit("The suite fails the sound controller, so a failure would prove nothing.")
        while len(drives) < wanted:
            defect, drawn = draw_defect(dice), drawn + 1
            if trials.is_dangerous(defect):
                drives.append(trials.first_catch(trials.explored, defect))
                for name, is_caught in (("suite", trials.suite_catches(defect)), ("explore", drives[-1])):
                    caught[name] += bool(is_caught)
                    if not is_caught:
                        print(f"hil {name} misses: {describe(defect)}", flush=True)
    print(f"{drawn} defects of seed {seed}, of which {wanted} change the car's motion dangerously")
    for name, target in TARGETS.items():
        print(f"hil {name} catches {caught[name]} ({caught[name] / wanted:.1%}); the target is {target:.0%}")
    median, most = np.percentile(list(filter(None, drives)), [50, 100])
    print(f"Drives until the first catch: median {median:.0f}, most {most:.0f}")
    return any(caught[name] < target * wanted for name, target in TARGETS.items())


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
