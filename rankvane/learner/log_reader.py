"""What one step of the learner reads from the log."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from rankvane.arrays import Records
from rankvane.models.base import MAX_TRAINING_SEARCHES
from rankvane.models.batches import Counted, TrainingBatch
from rankvane.models.registry import needs_of
from rankvane.records.log import Entry, EntryId, Outcomes
from rankvane.records.surface import Surface
from rankvane.store.log.reader import Logged
from rankvane.store.state.progress import ShardProgress
from rankvane.store.state.reader import ShardReader

# These bound a step, and with it the learner's memory and the time for which a commit occupies Redis.
_STEP_DECISIONS = 10_000
_STEP_CANDIDATES = 250_000
_STEP_BYTES = 32 << 20
_STEP_REWARDS = 8000
_STEP_SETTLED_ENTRIES = 5000


class Due(NamedTuple):
    """The decisions and rewards that one step counts."""

    entries: list[tuple[EntryId, Entry]]
    counted_to: EntryId
    more_entries: bool
    rewards: list[bytes]
    more_rewards: bool
    logged: list[Logged]
    """What the stream says of the entries."""

    @property
    def more(self) -> bool:
        return self.more_entries or self.more_rewards


def read_due(reader: ShardReader, progress: ShardProgress) -> Due:
    """Read the entries whose count delay has passed, and the rewards on them and on earlier ones."""
    logged, more_entries = _due_entries(reader, progress)
    entries, counted_to, candidates = [], logged[-1].id if logged else progress.counted_to, 0
    for entry_id, entry in reader.read_entries(logged):
        entries.append((entry_id, entry))
        if (candidates := candidates + len(entry.location) // 4) >= _STEP_CANDIDATES:
            counted_to, more_entries = entry_id, True
            break
    # A reward waits for its own decision to be counted, so no click is ever ahead of its impression.
    rewards = reader.pending_rewards(counted_to, _STEP_REWARDS)
    return Due(entries, counted_to, more_entries, rewards, len(rewards) == _STEP_REWARDS, logged)


def read_due_features(reader: ShardReader, due: Due, wanted: Container[EntryId]) -> Iterator[tuple[EntryId, bytes]]:
    """Yield the packed features of the `wanted` entries, or of an even sample if they are too large."""
    attached = [each for each in due.logged if each.attached and each.id in wanted]
    attached = attached[:: sum(each.attached for each in attached) // _STEP_BYTES + 1]
    for entry_id, entry in reader.read_entries(attached, wanted):
        if entry.features:
            yield entry_id, entry.features


def _due_entries(reader: ShardReader, progress: ShardProgress) -> tuple[list[Logged], bool]:
    """Return the entries that one step may count, and whether more are due."""
    due, decisions, size, more = [], 0, 0, False
    for logged in reader.entries(progress.counted_to, progress.now_ms - reader.surface.count_delay_ms):
        due.append(logged)
        decisions, size = decisions + logged.decisions, size + logged.size
        if more := decisions >= _STEP_DECISIONS or size >= _STEP_BYTES:
            break
    return due, more


def counted_earlier(reader: ShardReader, progress: ShardProgress, rewards: Records) -> dict[EntryId, Counted]:
    """Read how earlier steps counted the decisions, for the entries that have these rewards."""
    entries = set(rewards[["ms", "sequence"]].tolist())
    return reader.read_counted([EntryId(*entry) for entry in entries if entry <= progress.counted_to])


def reads_settled(surface: Surface) -> bool:
    return needs_of(surface).settled or bool(surface.experiments)


def closed_entries(reader: ShardReader, progress: ShardProgress, surface: Surface) -> tuple[list[Logged], bool]:
    """Return the counted entries whose click window has closed, and whether there are more."""

    def window_ms(logged: Logged) -> int:
        # A shortened window holds for waiting decisions too, which would otherwise hold up all behind them.
        return min(logged.window_ms, surface.click_window_ms)

    oldest = next(reader.entries(progress.settled_to, progress.counted_to), None)
    closed: list[Logged] = []
    if oldest is None or oldest.id.ms + window_ms(oldest) >= progress.now_ms:
        return closed, False
    size = decisions = 0
    for logged in reader.entries(progress.settled_to, progress.now_ms - window_ms(oldest)):
        if logged.id > progress.counted_to or logged.id.ms + window_ms(logged) >= progress.now_ms:
            break
        closed.append(logged)
        size += (logged.size + logged.attached * needs_of(surface).features) * reads_settled(surface)
        decisions += logged.decisions * bool(surface.experiments)
        if len(closed) == _STEP_SETTLED_ENTRIES or size >= _STEP_BYTES or decisions >= _STEP_DECISIONS:
            return closed, True
    return closed, False


def read_outcomes(reader: ShardReader, progress: ShardProgress, closed: list[Logged]) -> list[tuple[Entry, Outcomes]]:
    """Read the closed entries with their rewards, if a model or an experiment needs them."""
    needs = needs_of(reader.surface)
    if not reads_settled(reader.surface):
        return []
    pairs = list(zip(closed, reader.read_outcomes([logged.id for logged in closed], progress.clock), strict=True))
    # A ranker learns only from searches that had a click, and only from so many. So one that is behind catches up.
    clicked = [(logged, len(outcomes.events)) for logged, outcomes in pairs if outcomes.events and needs.traces]
    too_large = sum(logged.attached for logged, _ in clicked) // _STEP_BYTES + 1
    stride = max(sum(clicks for _, clicks in clicked) // MAX_TRAINING_SEARCHES, too_large)
    attached = {each.id for each in (closed if needs.features else [each for each, _ in clicked[::stride]])}
    outcomes_of = {logged.id: outcomes for logged, outcomes in pairs}
    return [(entry, outcomes_of[entry_id]) for entry_id, entry in reader.read_entries(closed, attached)]


def read_late_outcomes(reader: ShardReader, progress: ShardProgress, batch: TrainingBatch) -> list[Outcomes]:
    """Read the outcomes of the settled entries that have had a conversion since."""
    if not reader.surface.experiments:
        return []
    converted = set(batch.rewards[batch.rewards["slot"] > 0][["ms", "sequence"]].tolist())
    settled = [EntryId(*entry) for entry in converted if entry <= progress.settled_to]
    return reader.read_outcomes(settled, progress.clock)
