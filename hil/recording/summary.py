"""What `summary.json` holds: the verdict, its grounds, and what repeats the run."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Annotated, Any, Literal, Self

import pydantic

from hil.channels import Channel, ChannelTable
from hil.errors import INVALID_STATUS

Verdict = Literal["pass", "fail", "invalid"]
EXIT_STATUS: dict[Verdict, int] = {"pass": 0, "fail": 1, "invalid": INVALID_STATUS}

# JSON has no NaN: a figure that could not be measured is None.
Figure = Annotated[
    float | None,
    pydantic.AfterValidator(lambda value: value if value is None or math.isfinite(value) else None),
]


class Part(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, defer_build=True)


class Criterion(Part):
    name: str
    metric: str
    value: Figure
    min: Figure = None
    max: Figure = None
    passed: bool
    description: str = ""


class Spread(Part):
    p50: Figure
    p99: Figure
    p99_9: Figure
    max: Figure


class Timing(Part):
    """Lateness and compute time are None in lockstep."""

    ticks: int = 0
    wake_late_us: Spread | None = None
    send_late_us: Spread | None = None
    compute_us: Spread | None = None
    command_age_ms: Spread | None = None
    latency_ms: Spread | None = None
    missed_deadlines: int = 0
    longest_miss_run: int = 0
    missed_while_acting: int = 0  # the most in any half second, for an external ECU
    host: dict[str, Any] = {}  # what the operating system granted: priority, pinning, locked memory


class Bus(Part):
    counters: dict[str, int] = {}
    load_percent: Figure = None  # of the busiest
    loads_percent: dict[str, Figure] = {}  # of each, where there are several
    bitrates: dict[str, int] = {}  # by bus, as its adapter ran
    data_bitrates: dict[str, int] = {}  # of those with CAN FD


class Event(Part):
    time_s: float
    text: str


class FaultSpan(Part):
    kind: str
    target: str
    amount: Figure = None
    start_s: float
    end_s: Figure = None  # None: it lasted to the end
    lingers_s: float = 0.0  # until a frame without it has come
    channels: list[str] = []  # the signals that it affects
    spared: list[str] = []  # those of them that another message still carries


class Finding(Part):
    """A part of a run in which a criterion, an expectation or a monitor was missed."""

    name: str  # of what was missed
    text: str
    start_s: float
    end_s: float
    speed_kph: Figure = None  # the car's, at the start. A bus log has none
    wheel: str = ""  # such as "fl fr"
    channels: list[str] = []  # that show it


class Conduct(Part):
    """What the bench noticed beside the record. With the two, a run can be judged again."""

    incidents: list[str] = pydantic.Field(default_factory=list)  # each is a reason why the run proves nothing
    doubt: str = ""  # these make the run invalid if it fails
    of_timing: list[str] = pydantic.Field(
        default_factory=list
    )  # those of the two lists that come from the host's timing
    cut_short: str = ""  # these make the run invalid if anything is judged
    unfinished: str = ""  # these make a pass invalid: a car that spins also misses the end of its course
    unobserved: dict[str, str] = pydantic.Field(
        default_factory=dict
    )  # by channel: why a run that judges it is invalid
    faults: list[FaultSpan] = pydantic.Field(default_factory=list)
    # The channels that the controller read and wrote. Without any, no monitor applies.
    on_bus: list[str] = pydantic.Field(default_factory=list)
    stimulated: list[str] = pydantic.Field(default_factory=list)  # channels, apart from the ignition's
    uncompared: list[str] = pydantic.Field(default_factory=list)  # answers that a bus log says nothing on


class ChildRun(Part):
    folder: str  # relative to the parent's, with forward slashes
    summary: "Summary"

    def holding(self, runs: Iterable["ChildRun"]) -> Iterator["ChildRun"]:
        return (ChildRun(folder=f"{self.folder}/{run.folder}", summary=run.summary) for run in runs)


class Summary(Part):
    """Of one run, or of a series or suite, which has `runs`. By default, of a run that has only begun."""

    format_version: Literal[1] = 1
    scenario: str
    title: str = ""
    verdict: Verdict = "invalid"
    reasons: list[str] = ["The run did not finish."]
    criteria: list[Criterion] = []
    findings: list[Finding] = []
    waived: list[str] = []  # the monitors that were not judged
    metrics: dict[str, Figure] = {}
    timing: Timing = pydantic.Field(default_factory=Timing)
    bus: Bus = pydantic.Field(default_factory=Bus)
    events: list[Event] = []
    notes: list[str] = []  # how a logged drive was understood
    earlier_attempts: list[str] = []  # their folders, beside this one; bad timing made them invalid
    conduct: Conduct | None = None  # of a single run, once it has finished
    started: datetime = pydantic.Field(default_factory=lambda: datetime.now().astimezone())
    config: dict[str, Any] = {}
    seed: int | None = None
    files: dict[str, str] = {}  # SHA-256 by path
    versions: dict[str, str] = {}
    channels: list[Channel] = []  # those beyond the built-in ones
    ground_truth: list[str] = []  # the channels of it that the ECU was given
    plots: list[list[str]] = []  # the channels of each plot beyond the standard ones
    cones: list[tuple[float, float]] = []  # x_m, y_m
    runs: list[ChildRun] = []

    @pydantic.model_validator(mode="before")
    @classmethod
    def _a_verdict_brings_its_own_reasons(cls, fields: Any) -> Any:
        return {"reasons": [], **fields} if isinstance(fields, dict) and "verdict" in fields else fields

    def replace(self, **changes: Any) -> Self:
        """A copy with other values, validated like the first."""
        kept = {key: value for key, value in self if key != "reasons" or "verdict" not in changes}
        return type(self)(**kept | changes)

    def invalidated(self, cause: str) -> Self:
        conduct = self.conduct and self.conduct.model_copy(
            update={"incidents": [cause, *self.conduct.incidents]}
        )
        return self.replace(
            verdict="invalid", reasons=list(dict.fromkeys([cause, *self.reasons])), conduct=conduct
        )

    @property
    def channel_table(self) -> ChannelTable:
        return ChannelTable(self.channels)

    def to_json(self) -> str:
        return self.model_dump_json(indent=2)

    def descendants(self) -> Iterator[ChildRun]:
        """The runs below this one at any depth, each before its own, with folders relative to this one's."""
        for run in self.runs:
            yield run
            yield from run.holding(run.summary.descendants())

    @property
    def is_group(self) -> bool:
        """It has runs, and no result apart from theirs."""
        return bool(self.runs) and not (self.metrics or self.criteria or self.reasons)

    def cases(self) -> Iterator[ChildRun]:
        """The results below this one: a series that is judged as a whole counts once, a group run by run."""
        for run in self.runs:
            yield from run.holding(run.summary.cases()) if run.summary.is_group else [run]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict of several runs together. No runs at all prove nothing."""
    return max(verdicts, key=EXIT_STATUS.__getitem__, default="invalid")
