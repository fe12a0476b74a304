"""`hil doctor`."""

from typing import Annotated

import typer

import hil
from hil.imports import import_can_quickly


def doctor(
    duration: Annotated[
        float, typer.Option(min=0.1, max=3600, metavar="SECONDS", help="How long to measure.")
    ] = 3.0,
) -> None:
    """Measure how well this host keeps real time, and give advice."""
    import_can_quickly()
    from hil.realtime.budget import BUDGETS, TimingBudget
    from hil.realtime.doctor import advice
    from hil.realtime.host import Grants
    from hil.recording.summary import EXIT_STATUS
    from hil.reports.formatting import granted

    timing = hil.doctor(duration=duration)
    grants = Grants(**timing.host)
    print(f"The loop got: {granted(timing.host)}.")
    print(f"\n{'Lateness in µs':<16}{'p50':>10}{'p99':>10}{'p99.9':>10}{'max':>10}")
    for name, spread in (("wake-up", timing.wake_late_us), ("send returned", timing.send_late_us)):
        print(f"{name:<16}" + "".join(f"{value:>10.1f}" for _, value in spread or ()))
    print(
        f"\nMissed {timing.missed_deadlines} of {timing.ticks} deadlines, {timing.longest_miss_run} in a row."
    )
    breaches = {name: TimingBudget.model_validate(name).breach(timing) for name in BUDGETS}
    for name, breach in breaches.items():
        print(f"The {name} budget is " + (f"not met: {breach}." if breach else "met."))
    if tips := list(advice(grants)):
        print("\nWhat would help:", *tips, sep="\n- ")
    raise typer.Exit(EXIT_STATUS["invalid" if breaches["default"] else "pass"])
