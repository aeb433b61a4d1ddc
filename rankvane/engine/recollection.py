"""What a learner keeps in memory between turns. Losing it loses no count."""

from collections.abc import Container
from dataclasses import dataclass, field

from rankvane.engine.detector import Detector
from rankvane.engine.influence import RepeatCounter
from rankvane.store.books import Books
from rankvane.store.events import read_events, read_history
from rankvane.store.ledger import Ledger
from rankvane.store.surface import Surface


@dataclass
class Recollection:
    repeats: RepeatCounter = field(default_factory=RepeatCounter)
    detectors: dict[str, tuple[int, Detector]] = field(default_factory=dict)
    """By surface, each with the turn that it is fit for."""

    def keep_only(self, surfaces: Container[str]) -> None:
        self.detectors = {name: each for name, each in self.detectors.items() if name in surfaces}

    def skip_turns(self, surface: str, commits: int) -> None:
        """For commits that were made between turns."""
        if surface in self.detectors:
            turn, detector = self.detectors[surface]
            self.detectors[surface] = turn + commits, detector

    def take_detector(self, ledger: Ledger, books: Books, surface: Surface) -> Detector:
        """It is put back only when its turn has been committed, so it never sees a search twice."""
        turn, detector = self.detectors.pop(surface.name, (0, None))
        if detector and turn == books.turn and detector.signals.history.bucket_ms == surface.bucket_ms:
            return detector
        return Detector(surface, read_events(ledger.link, surface.name), read_history(ledger.link, surface.name))
