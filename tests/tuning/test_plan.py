import contextlib
import re
from random import Random

import numpy as np
import pytest
from scipy import stats

import hil
from hil.ecu.loading import load_controller
from hil.tuning.axes import distribution, grid_values
from hil.tuning.plan import Conditions, Plan

NAME, PARAMETER = next(iter(load_controller("reference").parameters.items()))


def plan(grid=None, random=None, samples=1, scenarios=("abs-stop",)):
    given = Conditions.of(scenarios, {"grid": grid, "random": random}, samples)
    return Plan(given, hil.Rig(clock="lockstep"))


def column(plan, key):
    return [plan.row(number).changes[key] for number in range(1, plan.runs + 1)]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("dry, wet,snow,", ["dry", "wet", "snow"]),
        ("40:120:5", [40, 60, 80, 100, 120]),
        ("0.1:0.4:4", [0.1, 0.2, 0.3, 0.4]),
        ("-5:5:3", [-5, 0, 5]),
        ("true,false", [True, False]),
        ("[1, 2], [3, 4]", [[1, 2], [3, 4]]),
        (r"C:\cars\a.toml,van", [r"C:\cars\a.toml", "van"]),
    ],
)
def test_grid_values(text, values):
    assert grid_values("key", text) == values


def test_a_grid_holds_each_combination_once_and_the_same_samples_at_each():
    grid = plan(
        {"road": "dry,wet", "speed_kph": np.array([50, 60, 70])}, {"vehicle.mass_kg": (1200, 1800)}, 4
    )
    cases = [tuple(grid.row(number).changes.values()) for number in range(1, grid.runs + 1)]
    assert len(set(cases)) == 24
    assert len({case[:2] for case in cases}) == 6
    assert len({case[2:] for case in cases}) == 4


def test_draws_follow_their_distributions_and_are_independent():
    spreads = {
        "vehicle.mass_kg": "1200:1800",
        "road.peak_mu": "0.7+-0.05",
        "road": "dry,wet",
        "bus_delay_ms": (0, 3),
    }
    drawn = plan(random=spreads, samples=4000)
    mass_kg, mu = column(drawn, "vehicle.mass_kg"), column(drawn, "road.peak_mu")
    assert stats.kstest(mass_kg, stats.uniform(1200, 600).cdf).pvalue > 0.01
    assert stats.kstest(mu, stats.truncnorm(-3, 3, 0.7, 0.05).cdf).pvalue > 0.01
    assert abs(np.corrcoef(mass_kg, mu)[0, 1]) < 0.05
    assert np.bincount(column(drawn, "bus_delay_ms")) == pytest.approx([1000] * 4, rel=0.1)
    assert column(drawn, "road").count("wet") == pytest.approx(2000, rel=0.05)
    assert all(drawn.source(drawn.row(n)).scenario.road.peak_mu == mu[n - 1] for n in range(1, 9))


def test_each_run_of_a_series_is_a_scenario():
    assert list(plan(scenarios=["high-to-low"]).sources) == [
        f"high-to-low/{run}" for run in ("fast", "medium", "slow")
    ]


@pytest.mark.parametrize(
    ("work", "options", "message"),
    [
        (hil.sweep, {"grid": {"vehicle.mas_kg": "1,2"}}, "Did you mean mass_kg?"),
        (hil.sweep, {"grid": {"road": "dry,wet,sno"}}, "Did you mean snow?"),
        (hil.sweep, {"grid": {"speed_kph": "50,60,900,70"}}, "speed_kph = 900"),
        (hil.sweep, {"grid": {"speed_kph": "50,true"}}, "cannot be true or false"),
        (hil.sweep, {"grid": {"speed_kph": "50,60,nan,70"}}, "speed_kph"),
        (hil.sweep, {"grid": {"speed_kph": "90:50:3"}}, "speed_kph=90:50:3: LOW must be below HIGH"),
        (hil.sweep, {"grid": {"speed_kph": "50:90"}}, "LOW:HIGH:COUNT"),
        (hil.sweep, {"grid": {"speed_kph": "50:90:1e12"}}, "speed_kph=50:90:1e12: COUNT"),
        (hil.sweep, {"grid": {"speed_kph": ""}}, "speed_kph: it has no values"),
        (hil.sweep, {"grid": {"speed_kph": "1:90:4000", "seed": "0:3999:4000"}}, "4,000 (speed_kph) ×"),
        (hil.sweep, {"grid": {"controller.nothing": "1,2"}}, "no parameter nothing"),
        (hil.sweep, {"grid": {"seed": "1,2"}, "random": {"Seed": "1:9"}}, "varied twice"),
        (hil.sweep, {"random": {"vehicle.mass_kg": "1000+-400"}}, "mass_kg = -200"),
        (hil.sweep, {"grid": {"road": "wet,ice"}, "set": {"road.peak_mu": 0.5}}, "undoes --set road.peak_mu"),
        (hil.sweep, {"grid": {"vehicle": "ev,van"}, "vehicle": "compact"}, "undoes --vehicle"),
        (hil.sweep, {"grid": {"procedure": "adhesion"}}, "a row is a single run"),
        (hil.sweep, {"random": {"speed_kph": "0:inf"}}, "finite numbers"),
        (hil.sweep, {"random": {f"controller.{NAME}": (PARAMETER.low, PARAMETER.high + 1)}}, NAME),
        (hil.sweep, {"set": {"manual": True}}, "driven by hand"),
        (hil.sweep, {"samples": 0}, "samples = 0"),
        (hil.sweep, {"metric": "stoping_distance_m"}, "Did you mean stopping_distance_m?"),
        (hil.sweep, {"controller": "external"}, "only in real time"),
        (hil.sweep, {"jobs": -1}, "--jobs -1"),
        (hil.tune, {"vary": ["nothing"]}, "no parameter nothing"),
        (hil.tune, {"vary": {NAME: (PARAMETER.high, PARAMETER.low)}}, f"--vary {NAME}="),
        (hil.tune, {"vary": {NAME: (PARAMETER.low - 1, PARAMETER.high)}}, f"parameter {NAME} ="),
        (hil.tune, {"generations": 10**9}, "--generations"),
        (hil.tune, {"grid": {"seed": "1,2"}}, "the tuner chooses it"),
        (hil.tune, {"controller": "none"}, "declares no parameters"),
    ],
)
def test_bad_input_is_refused_by_name_before_anything_is_written(work, options, message, tmp_path):
    with pytest.raises(hil.InputError, match=re.escape(message)):
        work("abs-stop", **options)
    assert not list(tmp_path.iterdir())


def test_any_text_gives_values_or_a_message():
    chance, accepted = Random(0), 0
    for _ in range(2000):
        text = "".join(
            chance.choices([*'012:,.-[]"± ', "+-", "e308", "nan", "dry", "1:2"], k=chance.randint(0, 6))
        )
        with contextlib.suppress(hil.InputError):
            assert grid_values("key", text)
        with contextlib.suppress(hil.InputError):
            spread = distribution("key", text)
            drawn = [spread.draw(share) for share in (0, 0.5, 1 - 2**-48)]
            assert spread.is_choice or np.isfinite(drawn).all(), text
            accepted += 1
    assert 0 < accepted < 2000
