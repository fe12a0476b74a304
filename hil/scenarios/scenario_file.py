"""A scenario as the text of a short file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from hil.scenarios.source import ScenarioSource, load_source


def scenario_text(source: ScenarioSource, base: str) -> str:
    """What `source` has changed in a scenario of the catalogue. It can be run from any folder."""
    inherited = load_source(base).data
    data: dict[str, Any] = {"base": base} | {
        key: value for key, value in source.data.items() if value != inherited.get(key)
    }
    for part, name in source.parts.items():
        data[part] = {"base": str(Path(name).resolve()) if Path(name).suffix else name, **data.get(part, {})}
    tables = {key: value for key, value in data.items() if isinstance(value, Mapping)}
    lines = _assignments({key: value for key, value in data.items() if key not in tables})
    for key, table in tables.items():
        lines += ["", f"[{key}]", *_assignments(table)]
    return "\n".join(lines) + "\n"


def _assignments(table: Mapping[str, Any]) -> list[str]:
    """tomli_w would give each number of a profile a line of its own."""
    return [
        tomli_w.dumps({key: 0})[:-2] + _inline(value) for key, value in table.items() if value is not None
    ]


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_assignments(value))} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"x": value}).removeprefix("x = ").rstrip()
