"""Each case changes the visits of one step."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from loadtest.traffic.site import CANDIDATES, IDS, Case, Step, Visit
from rankvane.contract.messages import Candidate, SelectRequest

_NICHE = [12, 15, 18]
_CRAWL_S, _CRAWLED_QUERIES = 1200, 5
_AD, _DEAR = 18, 16


def _filters(step: Step) -> None:
    """A quarter more searches come, filtered to three niche results that their users click a lot."""
    for each in step.visits[: round(len(step.visits) / 4)]:
        request = replace(each.request, candidates=[IDS[at] for at in _NICHE], session=f"f{each.request.session}")
        request.context = {"filter": "niche"}
        step.visits.append(Visit(request, np.full(len(_NICHE), step.site.click_rate * 7 / 6), scored=False))


def _untracked(step: Step) -> None:
    for each in step.visits:
        each.tracked = False


def _unlogged(step: Step) -> None:
    for each in step.visits:
        each.request.learn = False


def _crawl(step: Step, sessions: bool = False, clicks_all: bool = False) -> None:
    """For twenty minutes, a crawler makes twice as many searches as everybody else, on five queries."""
    if step.number * step.site.step_s < _CRAWL_S:
        for at in range(2 * step.site.searches):
            query = 2 * (at % _CRAWLED_QUERIES)
            request = SelectRequest(list(IDS), f"q{query}", step.site.shown)
            request.session = f"c{step.number}.{at}" if sessions else None
            step.visits.append(Visit(request, step.attraction[query], person=False, clicks_all=clicks_all))


def _probe(step: Step, user: str | None = None) -> None:
    for _ in range(max(step.site.searches // 4, 1)):
        request = SelectRequest(list(IDS), "q3", step.site.shown, user=user)
        step.visits.append(Visit(request, step.attraction[3], person=False))


def _price(step: Step, sent: bool) -> None:
    """One result costs 899 among others of 15, and is taken so seldom that it earns no more for that."""
    prices = np.where(np.arange(CANDIDATES) == _DEAR, 899, 15)
    candidates = [Candidate(name, value=price) for name, price in zip(IDS, prices.tolist(), strict=True)]
    for each in step.visits:
        each.attraction = each.attraction * 15 / prices
        each.request.candidates = list(candidates if sent else IDS)


def _sponsor(step: Step, ad: str) -> None:
    """The ad draws many clicks while it is pinned. The twin's ad is not one of the organic results."""
    for each in step.visits:
        each.request.candidates[_AD], each.request.pinned = ad, {ad: 1}
        each.attraction = np.where(np.arange(CANDIDATES) == _AD, each.attraction.max(), each.attraction)


def _scale(step: Step, factor: float) -> None:
    for each in step.visits:
        each.eagerness = factor


def _sell_out(step: Step) -> None:
    """The best result of the three most searched queries is no candidate."""
    for each in step.visits:
        if each.request.query in ("q0", "q1", "q2"):
            best = each.attraction.argmax()
            del each.request.candidates[best]
            each.attraction = np.delete(each.attraction, best)


def _personalise(step: Step) -> None:
    """For half of the people, the caller puts first a result that they like more than any other."""
    for each in step.visits[::2]:
        liked = step.rng.integers(CANDIDATES)
        each.request.candidates.insert(0, each.request.candidates.pop(liked))
        each.attraction = np.append(1.5 * each.attraction.max(), np.delete(each.attraction, liked))


def _slow_tracker(step: Step) -> None:
    for each in step.visits:
        each.delay_s = step.rng.uniform(120, 480)


CASES = {
    "filters": Case(_filters),
    "filters, by segment": Case(_filters, settings={"segment_by": ["filter"]}),
    "tracking breaks": Case(_untracked, _unlogged),
    "clicks wired up late": Case(_untracked, _unlogged, from_start=True),
    "crawler with no cookies": Case(_crawl),
    "crawler with new sessions": Case(partial(_crawl, sessions=True)),
    "crawler that follows links": Case(partial(_crawl, clicks_all=True)),
    "price as value": Case(partial(_price, sent=True), partial(_price, sent=False), from_start=True, lasting=True),
    "sponsored slot": Case(partial(_sponsor, ad=IDS[_AD]), partial(_sponsor, ad="ad")),
    "sale": Case(partial(_scale, factor=2)),
    "redesign": Case(partial(_scale, factor=0.5), lasting=True),
    "sold out and back": Case(_sell_out),
    "personalised order": Case(_personalise, from_start=True, lasting=True),
    "probe": Case(_probe),
    "probe with a user": Case(partial(_probe, user="monitor")),
    "slow tracker": Case(_slow_tracker),
}
# These change what the best order is worth, so a twin says nothing about them while they last.
INCOMPARABLE = {"sold out and back": [True, False], "personalised order": [True, True]}
