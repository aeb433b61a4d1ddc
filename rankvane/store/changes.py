"""What one step of learning has changed."""

from dataclasses import dataclass, field

from rankvane.arrays import Records
from rankvane.event_detector.events import Event
from rankvane.event_detector.signals import History
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import Table
from rankvane.policies.glm.training import Trained
from rankvane.records.log import EntryId
from rankvane.records.summary import Allocation
from rankvane.store.rankers import RankerState


@dataclass
class Changes:
    prior: Prior | None = None
    rewritten: dict[int, bytes | None] = field(default_factory=dict)
    """Packed counters that restarts and verdicts have replaced or removed. `table` comes on top of them."""
    table: Table | None = None
    """Every query that changed."""
    weights: dict[EntryId, bytes] = field(default_factory=dict)
    """float32 for each decision, for the entries in which some are discounted."""
    glm: Trained | None = None
    allocation: Allocation | None = None
    rankers: dict[str, RankerState | None] = field(default_factory=dict)
    events: dict[int, Event | None] = field(default_factory=dict)
    history: History | None = None
    readings: list[Records] = field(default_factory=list)
    """READING records, for each bucket that closed."""

    def __bool__(self) -> bool:
        return any(vars(self).values())
