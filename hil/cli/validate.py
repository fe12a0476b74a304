"""hil validate"""

import importlib.util
from pathlib import Path
from typing import Annotated

import typer

from hil.errors import InputError

NO_EXTRA = 'The multi-body model needs the validation extra: pip install "hil[validation]"'
NO_LOGS = "The measured cars need --logs; see hil validate --help."


def validate(
    logs: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="A folder with revs_250lm_120s.csv (the Revs Program at Stanford, through "
            "MBDS/sideslip-angle-vehicle-estimation on GitHub) and roadview_m8_braking_fast.csv "
            "with roadview_m8_braking_imu.csv "
            "(the ROADVIEW project, roadview-project/vehicle-dynamics on GitHub). "
            "docs/validation.md lists their columns.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The page to create. Default: runs/validation-TIME.html"),
    ] = None,
) -> None:
    """Compare the plant with another model and measured cars.

    The exit status is 1 if a target is missed.
    """
    from hil.recording.folder import default_paths, new_file
    from hil.reports import terminal
    from hil.reports.page import write_page
    from hil.validation.ferrari import ferrari_study
    from hil.validation.m8 import m8_study

    has_extra = importlib.util.find_spec("vehiclemodels") is not None
    if not has_extra and not logs:
        raise InputError(f"nothing to compare with. {NO_EXTRA} {NO_LOGS}")
    page = out or next(path for path in default_paths("validation", ".html") if not path.exists())
    with new_file(page) as partial:
        studies = [ferrari_study(logs), m8_study(logs)] if logs else []
        if has_extra:
            from hil.validation.multibody import multibody_study

            studies.insert(0, multibody_study())
        notes = [f"Not run. {why}" for why, ran in ((NO_EXTRA, has_extra), (NO_LOGS, logs)) if not ran]
        write_page(partial, "validation.html", studies=studies, notes=notes)
    for study in studies:
        rows = terminal.table(("", *finding.cells()) for finding in study.findings)
        terminal.show(
            terminal.text((study.title, "bold")), rows, terminal.text(f"  Fitted: {study.fitted}"), ""
        )
    terminal.show(*map(terminal.text, [*notes, f"Plots: {page}"]))
    raise typer.Exit(int(any(finding.is_missed for study in studies for finding in study.findings)))
