"""The chance that an alarm is real, from what came of earlier alarms like it.

An alarm that looks false speaks for those that are no stronger, and one that looks real for those that are no weaker.
Each counts by its evidence so far, so an open or a dismissed alarm teaches too, and a verdict can be overturned.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from rankvane.arrays import Floats
from rankvane.event_detector.episodes import FEATURES
from rankvane.event_detector.events import Event

DISMISSED_BELOW = 0.15
_MOST_EXAMPLES = 100
# Alarms are alike if no signal differs by much more than this, as the logarithm to base 2 of one more than its score.
_WIDTH = 0.5
# An operator's label counts as this many verdicts.
_LABEL_WEIGHT = 10
_SUREST = 4.0
# The shares of real alarms that are considered, spaced so that each is as likely under Jeffreys' prior.
_SHARES = np.sin((np.arange(48) + 0.5) * np.pi / 96) ** 2


class Classifier:
    """Tells new alarms from those like earlier false ones."""

    def __init__(self, events: Iterable[Event]) -> None:
        alarms = sorted((each for each in events if each.cause == "signal"), key=lambda each: each.time_ms)
        labelled = [each for each in alarms if each.label][-_MOST_EXAMPLES:]
        examples = labelled + [each for each in alarms if not each.label][-_MOST_EXAMPLES:]
        evidence = np.array(list(map(_evidence, examples))).clip(-_SUREST, _SUREST)
        self._points, self._signs = _points([each.features for each in examples]), np.sign(evidence)
        self._labelled = np.arange(len(examples)) < len(labelled)
        weights = np.where(self._labelled, _LABEL_WEIGHT, 1)
        self._fits = weights[:, None] * np.log1p(_SHARES * np.expm1(evidence)[:, None])

    def chances(self, features: Sequence[Sequence[float]]) -> Floats:
        """Return the chance that each alarm is real."""
        gaps = (self._signs[:, None] * (self._points - _points(features)[:, None])).max(axis=2, initial=0)
        alike = np.exp(-((gaps / _WIDTH) ** 2))
        fits = alike @ self._fits
        posterior = np.exp(fits - fits.max(axis=1, keepdims=True))
        # However many false alarms there have been, one like an alarm that an operator called real gets through.
        least = (alike * (self._labelled & (self._signs > 0))).max(axis=1, initial=0) / 2
        chances: Floats = np.maximum(posterior @ _SHARES / posterior.sum(axis=1), least)
        return chances

    def distances(self, features: Sequence[Sequence[float]]) -> Floats:
        """Return each alarm's log odds, less those below which it is dismissed."""
        chances = self.chances(features)
        distances: Floats = np.log(chances / (1 - chances) * (1 - DISMISSED_BELOW) / DISMISSED_BELOW)
        return distances


def _evidence(event: Event) -> float:
    if event.label or event.state == "confirmed":
        return -_SUREST if event.label == "false" else _SUREST
    return min(event.evidence or 0, 0) if event.state == "false_alarm" else event.evidence or 0


def _points(features: Sequence[Sequence[float]]) -> Floats:
    points: Floats = np.log2(1 + np.array(features, float).reshape(-1, len(FEATURES)))
    return points
