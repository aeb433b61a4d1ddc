"""A small site whose traffic a case may disturb, played through the server's own deciding and learning."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rankvane.arrays import Floats
from rankvane.contract.messages import SelectRequest
from rankvane.contract.settings import Settings
from rankvane.policies.thompson import Thompson
from rankvane.simulation.offline import Offline
from rankvane.simulation.queries.world import default_attraction, ranked_world

QUERIES, CANDIDATES = 20, 20
IDS = [f"d{rank}" for rank in range(CANDIDATES)]
_START_S = 1_800_000_000
_QUALITY = 0.6
_MOST_ATTRACTION = 0.9


class Site(NamedTuple):
    click_rate: float
    """Clicks for each search in the caller's order."""
    shown: int
    searches: int
    """In one step."""
    step_s: int
    steps: int = 60
    """Before the case, during it and after it."""


@dataclass
class Visit:
    """One search. `attraction` has the chance of a click on each of the request's candidates, if it is looked at."""

    request: SelectRequest
    attraction: Floats
    person: bool = True
    scored: bool = True
    tracked: bool = True
    eagerness: float = 1
    """Multiplies the chance of each click, and not what the order is worth."""
    delay_s: float = 0
    clicks_all: bool = False


class Step(NamedTuple):
    """What a case is given to change."""

    visits: list[Visit]
    site: Site
    attraction: Floats
    number: int
    """From zero, when the case begins."""
    rng: np.random.Generator


Change = Callable[[Step], None]


@dataclass(frozen=True)
class Case:
    change: Change | None = None
    twin: Change | None = None
    """What the twin shares with the case, such as a blind period."""
    from_start: bool = False
    lasting: bool = False
    settings: dict[str, Any] = field(default_factory=dict)


class Outcome(NamedTuple):
    lifts: Floats
    """People's expected clicks over those of the caller's order, during the case and after it."""
    offline: Offline


def play(site: Site, case: Case, seed: int, twin: bool = False) -> Outcome:
    people, changes, luck = np.random.default_rng(seed).spawn(3)
    looks, popularity = np.arange(1, site.shown + 1) ** -0.7, 1 / np.arange(1, QUERIES + 1)
    popularity /= popularity.sum()
    attraction = ranked_world(default_attraction(QUERIES, CANDIDATES, people), _QUALITY, site.shown, people).attraction
    attraction *= site.click_rate / (popularity @ attraction[:, : site.shown] @ looks)
    offline, change = Offline(Settings(Thompson(), **case.settings), seed), case.twin if twin else case.change
    totals = np.zeros((2, 2))
    for number in range(0 if case.from_start else -site.steps, 2 * site.steps):
        # A session fixes a search's random draws, so a case and its twin share them.
        visits = [
            Visit(SelectRequest(list(IDS), f"q{query}", site.shown, session=f"{number}.{at}"), attraction[query])
            for at, query in enumerate(people.choice(QUERIES, site.searches, p=popularity))
        ]
        if change and number >= 0 and (case.lasting or number < site.steps):
            change(Step(visits, site, attraction, number, changes))
        requests = [each.request for each in visits]
        orders = offline.select(requests, _START_S + number * site.step_s, log=requests[0].learn)
        chances = luck.random((site.searches, site.shown)), changes.random((len(visits), site.shown))
        for at, (visit, order) in enumerate(zip(visits, orders, strict=True)):
            rates = np.minimum(visit.attraction[[order, range(len(order))]], _MOST_ATTRACTION) * looks[: len(order)]
            if visit.person and visit.scored and number >= 0:
                totals[number // site.steps] += rates.sum(axis=1)
            clicked = (
                chances[at >= site.searches][at, : len(order)]
                < rates[0] * visit.eagerness * visit.person + visit.clicks_all
            )
            for place in np.flatnonzero(clicked) if visit.tracked and visit.request.learn else ():
                offline.reward(at, order[place], after_s=visit.delay_s)
    return Outcome(totals[:, 0] / totals[:, 1], offline)
