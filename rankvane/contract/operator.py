"""Answers of the operator API."""

from msgspec import Struct

from rankvane.contract.messages import RelatedQuery
from rankvane.contract.settings import Settings


class LiftArm(Struct):
    searches: int
    clicks: int


class Lift(Struct):
    """The relative gain in clicks per search over the holdout, with a 95% interval that holds at every look."""

    value: float | None
    low: float | None
    high: float | None
    policy: LiftArm
    holdout: LiftArm


class ArmReport(Struct):
    """One policy of a portfolio: its share of traffic now, and its mean reward for a search."""

    share: float
    reward: float
    decisions: int


class SurfaceReport(Struct, omit_defaults=True):
    """`discounted` is the share of searches that taught nothing, because their senders repeat themselves."""

    name: str
    config: Settings
    decisions: int
    clicks: int
    conversions: int
    position_bias: list[float]
    lift: Lift
    queries: int
    discounted: float
    segments: int
    weights: dict[str, float] | None = None
    experiment: str | None = None
    portfolio: dict[str, ArmReport] | None = None


class SurfaceList(Struct):
    surfaces: list[SurfaceReport]


class DocumentReport(Struct):
    impressions: int
    clicks: int


class QueryReport(Struct, omit_defaults=True):
    documents: dict[str, DocumentReport]
    restarts: int
    related: list[RelatedQuery] = []


class Backlog(Struct):
    """`lag` counts records that the learner has not read, and `open` decisions that it has not settled.

    `damaged` counts the records that were ever set aside because they could not be decoded.
    """

    lag: int
    lag_s: float
    open: int
    learner: bool
    unarchived: int
    archive_error: str | None
    damaged: int


class SurfaceStatus(Backlog):
    """`click_level` is recent clicks over the usual, and `robot_share` the recent searches set aside as not human."""

    click_level: float
    robot_share: float


class Status(Backlog):
    """The backlog of all surfaces together. `logging` is false while Redis is too full for decisions.

    `archive_days_until_full` is null where, at its present pace, the archive will never fill its disk.
    """

    logging: bool
    redis_used_bytes: int
    redis_max_bytes: int
    archive_bytes: int
    archive_days_until_full: float | None
    surfaces: dict[str, SurfaceStatus]
