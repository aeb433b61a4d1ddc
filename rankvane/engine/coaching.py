"""Teach a surface's rankers from settled searches, and carry out what operators ask of their weights."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Protocol

import numpy as np

from rankvane.engine.settling import Settled
from rankvane.policies.rankers.base import Ranker
from rankvane.policies.rankers.model import Memory, Model, Version
from rankvane.policies.rankers.training import Feedback, train
from rankvane.policies.rankers.versions import WeightsOrder, add_version, obey, version_is_due
from rankvane.store.orders import Order
from rankvane.store.rankers import RankerState, unpack_plays
from rankvane.store.summary import Summary
from rankvane.store.surface import Surface

log = logging.getLogger(__name__)

# Beyond this many searches with a click, a turn learns from an even sample.
MAX_CLICKED = 1000
# The state of so many rankers is kept after they were last in use, for an operator who goes back to one.
_KEPT_RANKERS = 20


class RankerShelf(Protocol):
    def read_ranker(self, key: str) -> tuple[Model, Memory] | None: ...

    def read_versions(self, key: str) -> list[Version]: ...


def coach(
    settled: Sequence[Settled],
    orders: Sequence[Order],
    surface: Surface,
    summary: Summary,
    shelf: RankerShelf,
    now_ms: int,
) -> dict[str, RankerState | None]:
    """What has changed, by key. None for a ranker that is to be deleted."""
    changed: dict[str, RankerState | None] = {}
    feedback = _feedback(settled, surface.reward_weights)
    for key, ranker in surface.rankers.items():
        own = [order for order in orders if isinstance(order, WeightsOrder) and order.key == key]
        if not (ranker.learns and (own or feedback[key])):
            continue
        model, memory = shelf.read_ranker(key) or (ranker.start(), Memory())
        versions = shelf.read_versions(key) if own else None
        for order in own:
            assert versions is not None
            model, memory = obey(order, ranker.start(), model, memory, versions)
        lessons = [each for time_ms, each in feedback[key] if time_ms > model.since_ms and not model.frozen]
        if lessons:
            model, memory = _trained(ranker, model, memory, lessons)
            if model.learned and version_is_due(model, memory, now_ms):
                versions = shelf.read_versions(key) if versions is None else versions
                add_version(versions, model, memory, now_ms, "learning")
        if own or lessons:
            changed[key], summary.rankers[key] = RankerState(model, memory, versions), now_ms
    idle = sorted(summary.rankers.keys() - surface.rankers.keys(), key=summary.rankers.__getitem__)
    for key in idle[:-_KEPT_RANKERS]:
        changed[key] = None
        del summary.rankers[key]
    return changed


def _trained(ranker: Ranker, model: Model, memory: Memory, lessons: list[Feedback]) -> tuple[Model, Memory]:
    """Numbers that break the arithmetic lose their lessons. They must neither stall the learner nor be served."""
    trial, remembered = deepcopy((model, memory))
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, ArithmeticError):
        trial = train(ranker, trial, remembered, lessons)
        if np.isfinite(trial.gain * trial.weights / trial.scales).all():
            return trial, remembered
    log.warning("%s skipped %d searches, whose features are too extreme to learn from", ranker.name, len(lessons))
    return model, memory


def _feedback(settled: Sequence[Settled], weights: Sequence[float]) -> defaultdict[str, list[tuple[int, Feedback]]]:
    """By ranker, each with the time of its decision. Any reward that has a weight counts as a click."""
    clicked = [each for each in settled if each.events and each.entry.plays and not each.decision.holdout]
    found, entry, plays = defaultdict(list), None, []
    for at in np.arange(0, len(clicked) - 0.5, max(len(clicked) / MAX_CLICKED, 1)).astype(int).tolist():
        each, decision = clicked[at], clicked[at].decision
        if each.entry is not entry:
            entry, plays = each.entry, unpack_plays(each.entry.plays)
        pins, shown = decision.pins or {}, each.shown().astype(int)
        rewarded = {index for index, reward in each.rewards(weights).items() if reward and index not in pins}
        flags = np.array([index in rewarded for index in shown.tolist()])
        for play in plays:
            if rewarded and each.place in play.rows:
                feedback = Feedback(play, play.rows.index(each.place), decision.size, shown, flags, pins, each.weight)
                found[play.key].append((each.wall_ms, feedback))
    return found
