"""What a page says of the controller, the car and the road."""

from collections.abc import Iterable, Mapping
from pathlib import PureWindowsPath
from typing import Any

from hil.recording.summary import Summary
from hil.tire.surface import SURFACES
from hil.verdicts.wording import number

Config = Mapping[str, Any]
_MOST_NAMED = 4


def conditions(configs: Iterable[Config]) -> dict[str, str]:
    """Of one run or of many. A run that broke off before it started has stored none of this."""
    whole = [config for config in configs if config.keys() >= {"rig", "vehicle", "road", "tire"}]
    told = {"Controller": _controller, "Car": _car, "Road": _road}
    return {title: _few(map(tell, whole)) for title, tell in told.items() if whole}


def conditions_of(summary: Summary) -> dict[str, str]:
    return conditions([run.summary.config for run in summary.descendants()] or [summary.config])


def _few(texts: Iterable[str]) -> str:
    different = list(dict.fromkeys(texts))
    more = [f"and {len(different) - _MOST_NAMED} more"] if different[_MOST_NAMED:] else []
    return "; ".join(different[:_MOST_NAMED] + more)


def _controller(config: Config) -> str:
    rig = config["rig"]
    adapter = " ".join(str(rig[key]) for key in ("interface", "channel") if rig.get(key) is not None)
    count = len(config.get("controller") or ())
    changed = f" with {count} parameter{'s' * (count > 1)} set" * bool(count)
    clock = "in lockstep" if rig["clock"] == "lockstep" else "in real time"
    return f"{rig['controller']}{changed}, {clock}{adapter and ' on '}{adapter}"


def _car(config: Config) -> str:
    if config.get("log"):
        return "none: a bus log was played"
    car = config["vehicle"]
    words = [
        PureWindowsPath(config["rig"].get("vehicle", "")).name,  # it takes either kind of slash
        f"{number(car['mass_kg'])} kg",
        f"{car['drive']}-wheel drive",
        "electric" * car.get("electric", False),
        f"gear {car['gear']}" if car.get("gear") else "",
        "suspension" * car.get("suspension", False),
        "detailed hydraulics" * (car.get("hydraulics") == "detailed"),
        f"tire {tire}" if (tire := config["tire"].get("name")) else "",
    ]
    return ", ".join(filter(None, words))


def _road(config: Config) -> str:
    if config.get("log"):
        return "none"
    patches = dict.fromkeys(_surface(patch["road"]) for patch in config.get("patches", ()))
    words = [
        _surface(config["road"]) + f" with patches of {' and '.join(patches)}" * bool(patches),
        *(
            f"{key} {config[f'{key}_percent']:g}%"
            for key in ("slope", "bank")
            if config.get(f"{key}_percent")
        ),
        f"class {config['road_class']}" if config.get("road_class") else "",
        "uneven" * any(config.get(key) for key in ("roughness", "bumps", "road_profile")),
        "varying grip" * bool(config.get("grip_variation")),
    ]
    return ", ".join(filter(None, words))


def _surface(road: Config) -> str:
    names = (name for name, surface in SURFACES.items() if dict(surface) == road)
    return f"{next(names, 'own surface').replace('_', ' ')} (µ {road['peak_mu']:.2f})"
