"""What one step of learning takes in."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rankvane.arrays import Records
from rankvane.records.log import Entry, EntryId
from rankvane.store.config.news import StoredStory
from rankvane.store.state.commands import Command


class TrainingBatch(NamedTuple):
    entries: Sequence[tuple[EntryId, Entry]]
    rewards: Records
    """REWARD records, of these entries or of earlier ones."""
    earlier_weights: Mapping[EntryId, bytes]
    """`Changes.weights` of the earlier entries that the rewards belong to."""
    after_ms: int
    """The time of the last entry that an earlier step counted."""
    until_ms: int
    """With this lesson, all decisions before this time have been counted."""
    skew_ms: int = 0
    """The time of day less the shard's time, which all other times here are in."""
    commands: Sequence[Command] = ()
    stories: Sequence[StoredStory] = ()
