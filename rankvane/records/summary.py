"""What the learner knows about a surface as a whole, apart from its prior."""

import msgspec

from rankvane.event_detector.hazard import Hazard
from rankvane.policies.counters.rank_effect import RankEffect
from rankvane.policies.counters.traffic import TrafficState
from rankvane.policies.portfolio import Record
from rankvane.records.log import EntryId
from rankvane.records.profile import SharingProgress

SUMMARY_FIELD = "summary"

# Searches, clicks and conversions.
Evidence = tuple[int, int, int]


class Allocation(msgspec.Struct):
    """How a portfolio's traffic is shared out."""

    epoch: int
    shares: dict[str, float]
    best: str


class Summary(msgspec.Struct):
    """What the learner keeps about a shard as a whole."""

    searches: int = 0
    weighted: float = 0
    """`searches` after the discount for people who repeat themselves."""
    people: int = 0
    repetition: float = 0
    """The sum over people of the logarithm of their searches."""
    clicks: int = 0
    conversions: int = 0
    deepest_position: int = 0
    fitted_evidence: Evidence = (0, 0, 0)
    """That of all shards when the prior was last fitted."""
    others: dict[int, tuple[EntryId, Evidence]] = {}
    """In the first shard, for each other: the last entry that it has handed over, and its `evidence`."""
    imported: int = 0
    """Searches that were imported since then."""
    fitted_at_ms: int = 0
    lift_epoch: int = 0
    lift_totals: bytes = b""
    """See `core.lift`."""
    segments: dict[int, int] = {}
    """The segments that have counters, each with the second at which it was last seen."""
    divergence_mix: list[float] = []
    """See `policies.counters.segments`."""
    portfolio_epoch: int = 0
    portfolio: dict[str, Record] = {}
    rankers: dict[str, int] = {}
    """The keys of those that have state, each with when it last changed."""
    events: dict[str, int] = {}
    """How many have ever entered each state."""
    hazard: Hazard = msgspec.field(default_factory=Hazard)
    traffic: TrafficState = msgspec.field(default_factory=TrafficState)
    rank_effect: RankEffect = msgspec.field(default_factory=RankEffect)
    sharing: SharingProgress = msgspec.field(default_factory=SharingProgress)

    @property
    def evidence(self) -> Evidence:
        return self.searches, self.clicks, self.conversions

    @property
    def all_evidence(self) -> Evidence:
        searches, clicks, conversions = map(
            sum, zip(self.evidence, *(each for _, each in self.others.values()), strict=True)
        )
        return searches, clicks, conversions


def decode_summary(stored: bytes | None) -> Summary:
    """Decode a stored summary, or return an empty one."""
    return msgspec.msgpack.decode(stored, type=Summary) if stored else Summary()
