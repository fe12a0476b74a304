"""The catalogue: each folder in it is a suite, and each file a scenario."""

from collections.abc import Iterable
from pathlib import Path

from hil.errors import InputError
from hil.settings import suggest

_FOLDER = Path(__file__).with_name("catalogue")
_ORDER = ("braking", "stability", "traction", "restraint", "faults", "envelope", "real-world")

CATALOGUE = {path.stem: path for path in sorted(_FOLDER.rglob("*.toml"))}
SUITES = {suite: [name for name, path in CATALOGUE.items() if path.parent.name == suite] for suite in _ORDER}
SUITES["all"] = [name for suite in _ORDER for name in SUITES[suite]]


def scenarios_in(names: Iterable[str | Path]) -> list[str | Path]:
    """Each name is a suite, a scenario, or a folder of scenario files."""
    found: list[str | Path] = []
    for name in names:
        known = str(name).lower()
        if known in SUITES:
            found += SUITES[known]
        elif known in CATALOGUE or Path(name).suffix or Path(name).is_file():
            found.append(name)
        elif files := sorted(Path(name).glob("*.toml")):
            found += files
        else:
            raise InputError(
                f"{name}: no such suite, scenario or folder of them. {suggest(known, [*SUITES, *CATALOGUE])}"
            )
    return list(dict.fromkeys(found))
