"""Linear rankers: one set of weights over the candidates' features, for all queries."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from typing import TypeVar

import numpy as np

from rankvane.arrays import Floats
from rankvane.models.base import MAX_TRAINING_SEARCHES, Model, Needs
from rankvane.models.batches import SearchBatch, SettledDecision, TrainingBatch
from rankvane.models.state import State
from rankvane.policies.base import Policy, Prediction
from rankvane.policies.rankers.base import Ranker
from rankvane.policies.rankers.table import tabulate
from rankvane.policies.rankers.trace import RankerInput
from rankvane.policies.rankers.training import Feedback, train
from rankvane.policies.rankers.versions import WeightsCommand, add_version, apply_command, version_is_due
from rankvane.policies.rankers.weights import LinearWeights, RankerMemory, Version, rank_feature
from rankvane.records.features import unpack_traces
from rankvane.records.packing import pack_arrays, unpack_arrays
from rankvane.records.surface import Surface

log = logging.getLogger(__name__)

T = TypeVar("T")

_KEY, _PARTS = "rankers", ("model", "memory", "versions")
# The state of so many rankers is kept after they were last in use, for an operator who goes back to one.
_KEPT_RANKERS = 20


class LinearModel(Model[dict[str, LinearWeights]]):
    """Serves and trains rankers. For each, its hash has the weights, the learner's memory and the versions."""

    source, keys, needs = "linear", (_KEY,), Needs(settled=True, traces=True)

    def learns(self, surface: Surface) -> bool:
        return any(each.learns for each in named_rankers(surface).values())

    def load(self, state: State, surface: Surface, previous: object = None) -> dict[str, LinearWeights]:
        return {key: read_weights(state, each) for key, each in _by_key(surface).items() if each.learns}

    def predict(self, parameters: dict[str, LinearWeights], policy: Policy, searches: SearchBatch) -> Prediction:
        assert isinstance(policy, Ranker)
        weights, documents = parameters.get(policy.key) or policy.start(), searches.documents()
        rows = [page.numbers or page.features for page in searches.pages]
        nothing = np.zeros(documents.shape, np.float32)
        table = tabulate(rows, documents.shape[1], [*weights.unseen, *weights.names])
        blank = searches.prediction(documents, nothing, nothing, [0] * len(rows))
        ranked = policy.rank(RankerInput(weights, table, *searches.free_places(), blank.draws))
        return blank._replace(location=ranked.best.clip(-3e38, 3e38).astype(np.float32), ranked=ranked)

    def explain(self, parameters: dict[str, LinearWeights], policy: Policy, searches: SearchBatch) -> dict[str, Floats]:
        ranked = self.predict(parameters, policy, searches).ranked
        assert ranked and isinstance(policy, Ranker)
        weights, values = parameters.get(policy.key) or policy.start(), ranked.trace.values[0].astype(float)
        raw = weights.raw_weights()
        parts = {f"features.{name}": raw.get(name, 0) * values[:, at] for at, name in enumerate(ranked.trace.names)}
        parts["incoming_rank"] = weights.weights[0] * rank_feature(len(values))
        return {name: part - part.mean() for name, part in parts.items()}

    def learn(self, state: State, batch: TrainingBatch) -> None:
        """Train each ranker, and carry out what operators have asked of its weights."""
        rankers, last_changed = _by_key(batch.surface), batch.summary.rankers
        feedback, now_ms = _feedback(batch.settled, batch.surface.reward_weights), batch.now_ms + batch.skew_ms
        for key, ranker in rankers.items():
            commands = [each for each in batch.commands if isinstance(each, WeightsCommand) and each.key == key]
            has_work = ranker.learns and (commands or feedback[key])
            if has_work and _update(state, ranker, commands, feedback[key], now_ms):
                last_changed[key] = now_ms
        for key in sorted(last_changed.keys() - rankers.keys(), key=last_changed.__getitem__)[:-_KEPT_RANKERS]:
            state.put(_KEY, dict.fromkeys(f"{key}:{part}" for part in _PARTS))
            del last_changed[key]

    def copy(self, state: State, surface: Surface, origin_state: State, origin: Surface) -> None:
        """Take only the rankers in use, so that a promotion leaves the surface's others as they are."""
        names = [f"{key}:{part}" for key in _by_key(surface) for part in _PARTS]
        state.put(_KEY, {name: each for name, each in zip(names, origin_state.get(_KEY, names), strict=True) if each})


LINEAR = LinearModel()


def named_rankers(surface: Surface) -> dict[str, Ranker]:
    """Return a surface's rankers, by their names in its portfolio or experiment."""
    return {name: each for name, each in surface.members.items() if isinstance(each, Ranker)}


def read_weights(state: State, ranker: Ranker) -> LinearWeights:
    return _read(state, ranker, "model", LinearWeights) or ranker.start()


def read_versions(state: State, ranker: Ranker) -> list[Version]:
    return _read(state, ranker, "versions", list[Version]) or []


def _by_key(surface: Surface) -> dict[str, Ranker]:
    return {each.key: each for each in named_rankers(surface).values()}


def _read(state: State, ranker: Ranker, part: str, kind: type[T]) -> T | None:
    [stored] = state.get(_KEY, [f"{ranker.key}:{part}"])
    return unpack_arrays(stored, kind) if stored else None


def _update(
    state: State, ranker: Ranker, commands: list[WeightsCommand], feedback: list[tuple[int, Feedback]], now_ms: int
) -> bool:
    weights, memory = read_weights(state, ranker), _read(state, ranker, "memory", RankerMemory) or RankerMemory()
    versions = read_versions(state, ranker) if commands else []
    for command in commands:
        weights, memory = apply_command(command, ranker.start(), weights, memory, versions)
    searches = [each for time_ms, each in feedback if time_ms > weights.since_ms and not weights.frozen]
    if searches:
        weights, memory = _trained(ranker, weights, memory, searches)
        if weights.learned and version_is_due(weights, memory, now_ms):
            versions = versions or read_versions(state, ranker)
            add_version(versions, weights, memory, now_ms, "learning")
    if commands or searches:
        parts = zip(_PARTS, (weights, memory, versions), strict=True)
        state.put(_KEY, {f"{ranker.key}:{part}": pack_arrays(each) for part, each in parts if each})
    return bool(commands or searches)


def _trained(
    ranker: Ranker, model: LinearWeights, memory: RankerMemory, searches: list[Feedback]
) -> tuple[LinearWeights, RankerMemory]:
    """Train a copy, and discard it if the numbers break the arithmetic, so that it is never served."""
    trial, remembered = deepcopy((model, memory))
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, ArithmeticError):
        trial = train(ranker, trial, remembered, searches)
        if np.isfinite(trial.gain * trial.weights / trial.scales).all():
            return trial, remembered
    log.warning("%s skipped %d searches, whose features are too extreme to learn from", ranker.name, len(searches))
    return model, memory


def _feedback(
    settled: Sequence[SettledDecision], weights: Sequence[float]
) -> defaultdict[str, list[tuple[int, Feedback]]]:
    """Return clicked searches by ranker, with their times. Any reward that has a weight counts as a click."""
    clicked = [each for each in settled if each.events and each.entry.traces and not each.decision.holdout]
    found, entry, traces = defaultdict(list), None, []
    for at in np.arange(0, len(clicked) - 0.5, max(len(clicked) / MAX_TRAINING_SEARCHES, 1)).astype(int).tolist():
        each, decision = clicked[at], clicked[at].decision
        if each.entry is not entry:
            entry, traces = each.entry, unpack_traces(each.entry.traces)
        free, shown = decision.constraints.free(decision.size), each.shown().astype(int)
        rewarded = {index for index, reward in each.rewards(weights).items() if reward and free[index]}
        flags = np.array([index in rewarded for index in shown.tolist()])
        for trace in traces:
            if rewarded and each.place in trace.rows:
                row, pinned = trace.rows.index(each.place), (~free).nonzero()[0].tolist()
                feedback = Feedback(trace, row, decision.size, shown, flags, pinned, each.weight)
                found[trace.key].append((each.wall_ms, feedback))
    return found
