"""`hil check`: the DBC, the map, the bus load and the wiring, before a run."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import hil
from hil.cli.flags import takes
from hil.errors import InputError
from hil.options import WiringOptions
from hil.system import command_line

if TYPE_CHECKING:
    from hil.api.bus import Checked


@takes(WiringOptions)
def check(
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draft a map for --dbc into this new file.")
    ] = None,
    duration: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="How long to listen. Default: 2, or three periods."),
    ] = None,
    **options: Any,
) -> None:
    """Check a CAN database, its signal map, the bus load and the wiring.

    With --dbc alone it drafts a map. With --interface or --bus it listens, and sends nothing.
    """
    from hil.api.bus import bus_settings
    from hil.bus.loading import NeedsMapError

    dbc, is_mapped, listens = options.get("dbc"), "map" in options, bool(bus_settings(options).interfaces)
    if out:
        if not dbc or is_mapped or listens:
            raise InputError("--out drafts a map. Give it with --dbc, and without --map and --interface.")
        return _draft(dbc, out)
    try:
        _describe(checked := hil.check(duration=duration, listen=False, **options))
    except NeedsMapError:
        if listens or is_mapped or not dbc:
            raise
        return _draft(dbc, None)
    if listens:
        adapters = (
            f"{bus.interface} {bus.channel or ''}".rstrip() + checked.layout.on_bus(number)
            for number, (bus, *_) in enumerate(checked.buses.values())
            if bus.interface
        )
        typer.echo(f"\nListening to {', '.join(adapters)}\n")
        _conclude(hil.check(duration=duration, **options))
    return None


def _draft(dbc: Path, out: Path | None) -> None:
    from hil.bus.database_files import read_database
    from hil.bus.drafting.draft import draft_map

    folder = (out.parent if out else Path()).resolve()
    nearby = dbc.resolve().is_relative_to(folder.parent)
    reference = Path(os.path.relpath(dbc.resolve(), folder)) if nearby else dbc.resolve()
    text = draft_map(read_database(dbc), reference.as_posix())
    if not out:
        typer.echo(text, nl=False)
        typer.echo("Save it with --out FILE, correct it, then run `hil check --map FILE`.", err=True)
        return
    try:
        with out.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"--out {out}: {error.strerror}. Choose another name.") from error
    typer.echo(f"Drafted {out}. Correct it, then run `{command_line(['hil', 'check', '--map', out])}`.")


def _describe(checked: "Checked") -> None:
    from hil.bus import j1939
    from hil.bus.frame import EXTENDED, FD
    from hil.settings import without_bus

    layout, loads = checked.layout, checked.loads
    for number, path in enumerate(layout.dbc.paths):
        typer.echo(f"DBC  {path}{layout.on_bus(number)}")
    typer.echo(f"Map  {layout.files[1]}\n")
    _table(
        ["quantity", "signal", "unit", "from", "to", "step", "fault codes"],
        (
            [
                *(b.quantity.name, b.name, b.unit),
                *(f"{number:.6g}" for number in (*b.physical_range, abs(b.signal.scale))),
                " ".join(map(str, b.fault_codes[:4])) + (" ..." if b.fault_codes[4:] else ""),
            ]
            for b in layout.bindings
        ),
    )
    _table(
        ["message", "id", "direction", "bytes", "period ms", "phase ms", "protection", "load"],
        (
            [
                *(m.name, _id(m.can_id, bool(m.flags & EXTENDED)), m.direction),
                *(f"{m.length}{' FD' if m.flags & FD else ''}", str(m.period_ms), str(m.phase_ms or 0)),
                *(m.protection, f"{loads[m.name]:.1%}"),
            ]
            for m in sorted(layout.messages, key=lambda message: message.bus)
        ),
    )
    for message in layout.messages:
        if not message.period_is_stated:
            key = f"messages.{without_bus(message.name)}.period_ms{layout.on_bus(message.bus)}"
            typer.echo(f"Note: no period is given for {message.name}. Set {key}.")
        if j1939.applies(message.source) and j1939.has_no_source(message.can_id):
            key = f"messages.{without_bus(message.name)}.source_address{layout.on_bus(message.bus)}"
            how = "is taken from any node" if message.direction == "receive" else "goes from the null address"
            typer.echo(f"Note: {message.name} {how}. Set {key}.")
    if not layout.received:
        typer.echo("Note: the map has no [receive], so no controller can act on the car.")
    each = (
        f"{load.whole:.1%} at {load.bitrate} bit/s{layout.on_bus(number)}"
        for number, load in enumerate(checked.buses.values())
    )
    typer.echo(f"The map fits the DBC. Worst-case bus load: {', '.join(each)}.")


def _conclude(checked: "Checked") -> None:
    from hil.recording.summary import EXIT_STATUS

    for name in checked.buses:
        if len(checked.buses) > 1:
            typer.echo(f"Bus {name}")
        _table(
            ["message", "id", "frames", "expected ms", "measured ms", "longest gap ms", "status"],
            (
                [
                    *(h.name, _id(h.can_id, h.extended), str(h.frames), str(h.expected_period_ms or "")),
                    *("" if ms is None else f"{ms:.1f}" for ms in (h.period_ms, h.longest_gap_ms)),
                    f"{h.status}: {h.detail}" if h.detail else h.status,
                ]
                for h in checked.heard
                if h.bus == name
            ),
        )
    if checked.faults:
        typer.echo(f"Not ready for a run. {'; '.join(checked.faults)}.")
        raise typer.Exit(EXIT_STATUS["invalid"])
    typer.echo(f"{'Every' if len(checked.buses) > 1 else 'The'} bus is ready for a run.")


def _id(can_id: int, extended: bool) -> str:
    return f"0x{can_id:08X}" if extended else f"0x{can_id:03X}"


def _table(header: list[str], body: Iterable[list[str]]) -> None:
    """Plain columns that are never wrapped or cut, so that names can be copied and searched for."""
    rows = [header, *(["".join(filter(str.isprintable, cell)) for cell in row] for row in body)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    typer.echo("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows) + "\n")
