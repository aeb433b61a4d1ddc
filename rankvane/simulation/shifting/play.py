"""Run a shifting world's day against a ranker, and score it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from rankvane.arrays import Flags, Floats, Ints
from rankvane.contract.messages import Candidate, Id, SelectRequest
from rankvane.contract.settings import Events, Settings
from rankvane.policies.portfolio import AnyPolicy
from rankvane.simulation.offline import Offline
from rankvane.simulation.queries.play import Score
from rankvane.simulation.shifting.world import REGIONS, ShiftingWorld
from rankvane.simulation.users import User, expected_clicks


class Round(NamedTuple):
    """The searches and stories of one of a world's rounds."""

    now_s: float
    queries: Ints
    regions: Ints
    reformulated: Flags
    stories: Ints
    """The query that each mentions."""
    shifted: list[int]
    """The truth, which only an oracle may use."""


class ShiftRanker(Protocol):
    """Orders each round's searches, and is then told their clicks."""

    def rank(self, traffic: Round) -> Ints: ...

    def observe(self, queries: Ints, orders: Ints, clicks: Flags) -> None: ...


class DetectingContender:
    """Sends the searches and the stories to `Offline`, with the default settings but for the holdout."""

    def __init__(self, policy: AnyPolicy, events: Events, world: ShiftingWorld, seed: int) -> None:
        self.offline = Offline(Settings(policy, holdout=0, events=events), seed)
        self._shown = world.start.shown
        queries, candidates = world.start.attraction.shape
        topics = world.topics or [0] * queries
        self.texts = [f"topic{query}x" for query in range(queries)]
        self._candidates: list[list[Id | Candidate]] = [
            [f"{topic}.{at}" for at in range(candidates)] for topic in topics
        ]
        self._sessions = 0

    def rank(self, traffic: Round) -> Ints:
        offline, now_s = self.offline, traffic.now_s
        for query in traffic.shifted if offline.surface.settings.events.mode == "oracle" else ():
            offline.announce(self.texts[query], now_s)
        for query in traffic.stories.tolist():
            offline.publish(f"More on {self.texts[query]}", now_s)
        first, self._sessions = self._sessions + 1, self._sessions + len(traffic.queries)
        requests = [
            SelectRequest(
                self._candidates[query], self.texts[query], self._shown, session=first + at, region=REGIONS[region]
            )
            for at, (query, region) in enumerate(zip(traffic.queries.tolist(), traffic.regions.tolist(), strict=True))
        ]
        # The searches that follow are for other queries, so they have no results to score.
        follow_ups = [
            SelectRequest([], f"{requests[at].query} today", session=first + at)
            for at in np.flatnonzero(traffic.reformulated).tolist()
        ]
        orders = offline.select(requests + follow_ups, now_s)[: len(requests)]
        return np.array(orders, int).reshape(-1, self._shown)

    def observe(self, queries: Ints, orders: Ints, clicks: Flags) -> None:
        self.offline.click(orders, clicks)


def play_world(
    world: ShiftingWorld,
    user: User,
    contender: ShiftRanker,
    seed: int,
    advance: Callable[[int], None] = lambda seconds: None,
) -> Score:
    """Run a world's traffic against a ranker. The same seed gives every ranker the same searches."""
    rng, shown = np.random.default_rng(seed), world.start.shown
    rounds: list[Floats] = []
    round_s = world.round_s
    for now_s in range(round_s, world.duration_s + 1, round_s):
        moment = world.at(now_s)
        each = np.arange(len(moment.attraction))
        queries = rng.permutation(each.repeat(rng.poisson(moment.searches_a_second * round_s)))
        regions = (rng.random((len(queries), 1)) > moment.regions.cumsum(axis=1)[queries, :-1]).sum(axis=1)
        reformulated = rng.random(len(queries)) < moment.reformulation[queries]
        stories = each.repeat(rng.poisson(moment.stories_a_second * round_s))
        shifted = world.shifts(now_s - round_s, now_s)
        orders = contender.rank(Round(now_s, queries, regions, reformulated, stories, shifted))
        attraction = moment.attraction[queries[:, None], orders]
        contender.observe(queries, orders, user.click(attraction, rng))
        ideal, incoming = -np.sort(-moment.attraction)[queries, :shown], moment.attraction[queries, :shown]
        rounds.append(np.array([expected_clicks(user, page) for page in (attraction, ideal, incoming)]))
        advance(round_s)
    return Score(*np.hstack(rounds))
