"""What a learner keeps in memory between steps. Losing it loses no count."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from rankvane.core.restarts.detector import Detector
from rankvane.event_detector.events import Event
from rankvane.models.counters.model import COUNTERS
from rankvane.models.counters.repeats import RepeatCounter
from rankvane.policies.counters.prior import Prior
from rankvane.records.surface import Surface
from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.connection import StoreUnavailable
from rankvane.store.state.events import read_events, read_history
from rankvane.store.state.models import RedisState
from rankvane.store.state.progress import ShardProgress
from rankvane.store.state.reader import ShardReader


@dataclass
class LearnerMemory:
    """Caches, by surface, what would be costly to read or build at every step."""

    secret: bytes = b""
    """The deployment's."""
    repeats: RepeatCounter = field(default_factory=RepeatCounter)
    detectors: dict[str, tuple[int, Detector]] = field(default_factory=dict)
    """Each with the value of the stored counter `turn` that it is up to date with."""
    priors: dict[str, Prior] = field(default_factory=dict)
    guarded: dict[str, bytes] = field(default_factory=dict)
    """By surface: the experiment and the results that its guardrail last checked."""

    def prior(self, reader: ShardReader, progress: ShardProgress) -> Prior:
        """Return the first shard's prior, or the last one read if its node is away."""
        if reader.surface.is_first:
            return progress.prior()
        first = reader.surface.shards[0]
        with suppress(StoreUnavailable):
            self.priors[reader.surface.name] = COUNTERS.load(RedisState(reader.client, first), first, None)
        return self.priors.get(reader.surface.name) or Prior()

    def keep_only(self, surfaces: set[str]) -> None:
        for by_surface in self.priors, self.detectors, self.guarded:
            for name in by_surface.keys() - surfaces:
                del by_surface[name]

    def skip_commits(self, surface: str, commits: int) -> None:
        """Keep a surface's detector valid across commits that were made between steps."""
        if surface in self.detectors:
            turn, detector = self.detectors[surface]
            self.detectors[surface] = turn + commits, detector

    def take_detector(self, reader: ShardReader, progress: ShardProgress) -> Detector:
        """Take out a shard's detector. It is put back only after a commit, so it sees no search twice."""
        client, surface = reader.client, reader.surface
        turn, detector = self.detectors.pop(surface.name, (0, None))
        if detector and turn == progress.turn and detector.fits(surface):
            return detector
        others = partial(_events_elsewhere, client, surface)
        return Detector(surface, read_events(client, [surface]), read_history(client, surface.name), others)


def _events_elsewhere(client: RedisClient, surface: Surface) -> list[Event]:
    events = []
    for shard in surface.shards:
        with suppress(StoreUnavailable):
            events += read_events(client, [shard]) if shard.name != surface.name else []
    return events
