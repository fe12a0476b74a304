"""docs/signals.md comes from the table of quantities. Run this file with Python to write it again."""

from pathlib import Path

from hil.quantities import CHANNELS, PARTS, WHEELS, Commands, Controls, Derived, Health, Sensors, Truth

PAGE = Path(__file__).parents[1] / "docs" / "signals.md"
TITLES = {
    Sensors: "Sent to the ECU",
    Commands: "Received from the ECU",
    Truth: "Ground truth",
    **{group: f"Ground truth of the {part}, where it is switched on" for part, group in PARTS.items()},
    Controls: "The driver",
    Health: "The loop",
}
INTRODUCTION = """# Signals

A channel is a column of the record. Conditions, plots and `hil export` use its name. A map name is what a
[signal map](signal-maps.md) ties to a DBC. `*` stands for `fl`, `fr`, `rl` or `rr`. Axes follow ISO 8855:
x forward, y left, and a left turn positive. Sensors and commands are recorded where the map carries them.
A run also has a channel for each [signal of the DBC](requirements.md#signals-as-channels) that it names.
"""


def page():
    lines = [INTRODUCTION]
    for group, title in TITLES.items():
        mapped = group in (Sensors, Commands)
        lines += [
            f"## {title}\n",
            "| Map name " * mapped + "| Channel | Unit | Meaning |",
            "|---" * (3 + mapped) + "|",
        ]
        for quantity in CHANNELS.values():
            is_listed = quantity.group is group or (quantity.group, group) == (Derived, Truth)
            if is_listed and quantity.wheel not in WHEELS[1:]:
                names = [quantity.name] * mapped + [quantity.channel]
                cells = [f"`{name.replace('_fl', '_*')}`" for name in names] + [
                    quantity.unit,
                    quantity.meaning,
                ]
                lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    return "\n".join(lines)


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
