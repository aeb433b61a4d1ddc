"""Evaluate a policy that learns, by letting it learn from the log as it would have from users. One result is shown."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np

from rankvane.contract.messages import MAX_CANDIDATES, Candidate, Features, Id, SelectRequest
from rankvane.contract.settings import Events, Settings
from rankvane.core.hashing import normal_query
from rankvane.errors import CommandError
from rankvane.evaluation.few_rewards import Typical, reach
from rankvane.evaluation.missing_features import check_weights
from rankvane.evaluation.slates import BATCH_CELLS, Log, Slates
from rankvane.policies.portfolio import AnyPolicy
from rankvane.policies.random import Random
from rankvane.policies.rankers.table import MAX_FEATURES
from rankvane.simulation.offline import Offline

LEAST_ROUNDS = 30
# The policy learns after about so many rounds, or after a hundredth of those so far.
_FEEDBACK_EVERY = 10


class Replayed(msgspec.Struct):
    """The mean reward of a round, learning included. The interval is for this one run's rewards."""

    value: float | None
    low: float | None
    high: float | None
    rounds: int
    problem: str | None


class _Round(NamedTuple):
    request: SelectRequest
    ids: list[str]
    shown: int
    reward: float
    uniform: bool


def replay(log: Log, policy: AnyPolicy, metric: str, advance: Callable[[int], None]) -> Replayed:
    """Keep the rounds of a uniformly random log in which the policy makes the logged choice (Li et al. 2011)."""
    check_weights(log, [policy])
    surface, rounds, rewards, step = _surface(policy), _rounds(log, metric), list[float](), _FEEDBACK_EVERY
    while some := list(islice(rounds, step)):
        if not all(each.uniform for each in some):
            raise CommandError(
                "Replay needs a log whose first result was chosen uniformly at random. Use --method queue."
            )
        now_s, step = len(rewards) + 1, min(_batch(rewards) * len(some[0].ids), 5000)
        choices = _choices(surface, some, now_s)
        kept = [each for each, [choice] in zip(some, choices, strict=True) if choice == each.shown]
        _teach(surface, kept, [each.reward for each in kept], now_s, rewards)
        advance(len(some))
    return _summary(rewards, "the policy agreed with the log too seldom")


def queue(log: Log, policy: AnyPolicy, metric: str, advance: Callable[[int], None]) -> Replayed:
    """Take each choice's reward from that document's queue, until one is empty (Mandel et al. 2015)."""
    check_weights(log, [policy])
    queues: defaultdict[tuple[str | None, str], deque[float]] = defaultdict(deque)
    for each in _rounds(log, metric):
        queues[each.request.query, each.ids[each.shown]].append(each.reward)
    surface, rounds, rewards = _surface(policy), _rounds(log, metric), list[float]()
    while some := list(islice(rounds, _batch(rewards))):
        now_s, earned = len(rewards) + 1, list[float]()
        for each, [choice] in zip(some, _choices(surface, some, now_s), strict=True):
            if not (waiting := queues[each.request.query, each.ids[choice]]):
                return _summary(rewards + earned, "it soon chose a document whose logged rewards had run out")
            earned.append(waiting.popleft())
        _teach(surface, some, earned, now_s, rewards)
        advance(len(some))
    return _summary(rewards, "the log is too short")


def _surface(policy: AnyPolicy) -> Offline:
    return Offline(Settings(policy, count_delay_s=0, click_window_s=0.001, holdout=0, events=Events("off")))


def _batch(rewards: list[float]) -> int:
    return min(max(_FEEDBACK_EVERY, len(rewards) // 100), 1000)


def _parts(rounds: list[_Round]) -> Iterator[slice]:
    """Cut the rounds into parts, since a ranker makes one table of all that it is asked at once."""
    sent = (candidate for each in rounds for candidate in each.request.candidates if isinstance(candidate, Candidate))
    names = set[str]().union(*(each.features or () for each in sent))
    cells = max((len(each.ids) for each in rounds), default=0) * min(len(names), MAX_FEATURES)
    step = BATCH_CELLS // max(cells, 1)
    return (slice(at, at + step) for at in range(0, len(rounds) or 1, step))


def _choices(surface: Offline, rounds: list[_Round], now_s: float) -> list[list[int]]:
    requests = [each.request for each in rounds]
    return [choice for part in _parts(rounds) for choice in surface.select(requests[part], now_s, log=False)]


def _teach(surface: Offline, rounds: list[_Round], earned: list[float], now_s: float, rewards: list[float]) -> None:
    """Log the rounds with their rewards. Each request has a session, so it gets the same choice as before."""
    for part in _parts(rounds):
        choices = surface.select([each.request for each in rounds[part]], now_s)
        for search, ([choice], reward) in enumerate(zip(choices, earned[part], strict=True)):
            if reward > 0:
                surface.reward(search, choice)
    rewards += earned


def _summary(rewards: list[float], cause: str) -> Replayed:
    if len(rewards) < LEAST_ROUNDS:
        return Replayed(None, None, None, len(rewards), f"only {len(rewards)} rounds could be played: {cause}")
    earned = np.array(rewards)
    mean, variance = float(earned.mean()), float(earned.var(ddof=1)) / len(earned)
    # A run with no reward must not look certain, so it imagines one of 1.
    cost, reward = Typical(-earned).size, Typical(earned).size if earned.any() else 1
    low, high = mean - reach(variance, cost / len(earned)), mean + reach(variance, reward / len(earned))
    return Replayed(mean, low, high, len(rewards), None)


def _rounds(log: Log, metric: str) -> Iterator[_Round]:
    number = 0
    for slates in log.batches():
        count, rewards = len(slates), slates.reward(metric)[:, 0].tolist()
        lists = [[slates.names[at] for at in row if at >= 0] for row in slates.candidates.tolist()]
        if max(map(len, lists)) > MAX_CANDIDATES:
            raise CommandError(f"A query of this log has more than {MAX_CANDIDATES:,} documents, which is the limit.")
        for row in np.flatnonzero(slates.places()[:, 0] >= 0).tolist():
            own, number = row if len(lists) == count else 0, number + 1
            ids, query = lists[own], normal_query(slates.queries[slates.query[own]])
            request = SelectRequest(_candidates(slates, row, ids), query, 1, session=number)
            yield _Round(request, ids, int(slates.shown[row, 0]), rewards[row], _is_uniform(slates, row, len(ids)))


def _candidates(slates: Slates, row: int, ids: list[str]) -> list[Id | Candidate]:
    if not (slates.features and slates.features.names):
        return list(ids)
    first = row * slates.candidates.shape[1]
    names, rows, columns, values = slates.features.between(first, first + len(ids))
    features: list[Features] = [{} for _ in ids]
    for at, column, value in zip(rows.tolist(), columns.tolist(), values.tolist(), strict=True):
        features[at][names[column]] = value
    return list(map(Candidate, ids, features))


def _is_uniform(slates: Slates, row: int, size: int) -> bool:
    if slates.logging:
        return isinstance(slates.logging.policy, Random)
    return slates.propensities is not None and math.isclose(slates.propensities[row, 0], 1 / size, rel_tol=0.02)
