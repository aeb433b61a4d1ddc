"""What operators and feeds leave for a learner."""

from typing import NamedTuple

from rankvane.contract.history import Imported
from rankvane.event_detector.events import Announcement, Labelling, Spreading
from rankvane.policies.rankers.versions import WeightsCommand

Command = Announcement | Labelling | Spreading | WeightsCommand | Imported


class StoredStory(NamedTuple):
    """A news story as the learner reads it."""

    id: str
    time_ms: int
    """Zero for a feed's back numbers, which show what words are common and are no news."""
    text: str
