"""Teach a surface's rankers from settled searches, and carry out what operators ask of their weights."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Protocol

import numpy as np

from rankvane.models.glm import SettledDecision
from rankvane.policies.rankers.base import Ranker
from rankvane.policies.rankers.training import Feedback, train
from rankvane.policies.rankers.versions import WeightsCommand, add_version, apply_command, version_is_due
from rankvane.policies.rankers.weights import LinearWeights, RankerMemory, Version
from rankvane.records.summary import Summary
from rankvane.records.surface import Surface
from rankvane.store.rankers import RankerState, unpack_traces
from rankvane.store.state.commands import Command

log = logging.getLogger(__name__)

# Beyond this many searches with a click, a turn learns from an even sample.
MAX_CLICKED = 1000
# The state of so many rankers is kept after they were last in use, for an operator who goes back to one.
_KEPT_RANKERS = 20


class RankerShelf(Protocol):
    def read_ranker(self, key: str) -> tuple[LinearWeights, RankerMemory] | None: ...

    def read_versions(self, key: str) -> list[Version]: ...


def coach(
    settled: Sequence[SettledDecision],
    commands: Sequence[Command],
    surface: Surface,
    summary: Summary,
    shelf: RankerShelf,
    now_ms: int,
) -> dict[str, RankerState | None]:
    """What has changed, by key. None for a ranker that is to be deleted."""
    changed: dict[str, RankerState | None] = {}
    feedback = _feedback(settled, surface.reward_weights)
    for key, ranker in surface.rankers.items():
        own = [command for command in commands if isinstance(command, WeightsCommand) and command.key == key]
        if not (ranker.learns and (own or feedback[key])):
            continue
        model, memory = shelf.read_ranker(key) or (ranker.start(), RankerMemory())
        versions = shelf.read_versions(key) if own else None
        for command in own:
            assert versions is not None
            model, memory = apply_command(command, ranker.start(), model, memory, versions)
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


def _trained(
    ranker: Ranker, model: LinearWeights, memory: RankerMemory, lessons: list[Feedback]
) -> tuple[LinearWeights, RankerMemory]:
    """Numbers that break the arithmetic lose their lessons. They must neither stall the learner nor be served."""
    trial, remembered = deepcopy((model, memory))
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, ArithmeticError):
        trial = train(ranker, trial, remembered, lessons)
        if np.isfinite(trial.gain * trial.weights / trial.scales).all():
            return trial, remembered
    log.warning("%s skipped %d searches, whose features are too extreme to learn from", ranker.name, len(lessons))
    return model, memory


def _feedback(
    settled: Sequence[SettledDecision], weights: Sequence[float]
) -> defaultdict[str, list[tuple[int, Feedback]]]:
    """By ranker, each with the time of its decision. Any reward that has a weight counts as a click."""
    clicked = [each for each in settled if each.events and each.entry.traces and not each.decision.holdout]
    found, entry, traces = defaultdict(list), None, []
    for at in np.arange(0, len(clicked) - 0.5, max(len(clicked) / MAX_CLICKED, 1)).astype(int).tolist():
        each, decision = clicked[at], clicked[at].decision
        if each.entry is not entry:
            entry, traces = each.entry, unpack_traces(each.entry.traces)
        pins, shown = decision.pins or {}, each.shown().astype(int)
        rewarded = {index for index, reward in each.rewards(weights).items() if reward and index not in pins}
        flags = np.array([index in rewarded for index in shown.tolist()])
        for trace in traces:
            if rewarded and each.place in trace.rows:
                feedback = Feedback(trace, trace.rows.index(each.place), decision.size, shown, flags, pins, each.weight)
                found[trace.key].append((each.wall_ms, feedback))
    return found
