"""An experiment's settings and its results."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from rankvane.contract.messages import CLICK, DEFAULT_SURFACE, Text
from rankvane.experiments.design import Method
from rankvane.experiments.intervals import Interval
from rankvane.policies.portfolio import AnyPolicy

MAX_ARMS = 8

ArmName = Annotated[str, Meta(min_length=1, max_length=64)]


class ExperimentSettings(Struct, forbid_unknown_fields=True):
    """The first arm is the control. `guardrail` is the loss against it, as a share, at which an arm is stopped."""

    method: Method
    arms: Annotated[dict[ArmName, AnyPolicy], Meta(min_length=2, max_length=MAX_ARMS)]
    surface: Text = DEFAULT_SURFACE
    metric: Text = CLICK
    traffic: Annotated[float, Meta(ge=0, le=1)] = 1.0
    guardrail: Annotated[float, Meta(ge=0, lt=1)] | None = None

    def __post_init__(self) -> None:
        if self.method == "probabilistic" and len(self.arms) > 2:
            raise ValueError("`method`: `probabilistic` takes two arms; use `team_draft` for more")
        if self.method != "ab" and self.guardrail is not None and self.metric.endswith(":value"):
            raise ValueError("`guardrail` is a share, and an interleaved value is an amount; use `ab`, or a count")


class Promotion(Struct, forbid_unknown_fields=True):
    """Without `arm`, the winner."""

    arm: ArmName | None = None


class Effect(Struct, omit_defaults=True):
    """One measure of one arm. A/B has its `rate` for a search. The rest is against the control."""

    rate: float | None = None
    difference: Interval | None = None
    lift: Interval | None = None
    preference: Interval | None = None


class ArmResult(Struct):
    """`stopped` is the guardrail's doing. `state` names what an arm has learned apart, for use as a `surface`."""

    users: int
    impressions: int
    measures: dict[str, Effect]
    stopped: bool = False
    state: str | None = None


class Needed(Struct):
    """More, if the present lead is the true one."""

    impressions: int
    days: float | None


class ExperimentReport(Struct):
    name: str
    config: ExperimentSettings
    status: Literal["running", "stopped"]
    started: datetime
    stopped: datetime | None
    promoted: str | None
    winner: str | None
    verdict: str
    impressions: int
    users: int
    missing_ranking: int
    uncontested: int
    turned_away: int
    sample_ratio_alarm: bool
    needed: Needed | None
    arms: dict[str, ArmResult]


class ExperimentList(Struct):
    experiments: list[ExperimentReport]
