"""A made-up shop: what its users search for, what they would like, and what its own search engine returns."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from rankvane.arrays import Floats
from rankvane.contract.messages import Candidate, SelectAnswer
from rankvane.simulation.queries.world import default_attraction, ranked_world
from rankvane.simulation.users import PositionBased

Json = dict[str, Any]

QUERIES = [
    *("headphones", "coffee grinder", "running shoes", "eclipse", "desk lamp", "umbrella", "backpack", "kettle"),
    *("yoga mat", "monitor", "tent", "bike lock", "blender", "raincoat", "keyboard", "frying pan", "suitcase"),
    *("toaster", "sleeping bag", "webcam", "water bottle", "office chair", "rice cooker", "head torch"),
]
BREAKING, SURGING = "eclipse", "umbrella"
# Nobody ever searches the second.
KNOWN, NEVER_SEEN = "headphones", "headphone"
_ECLIPSE_RESULTS = [
    *("Eclipse blackout curtains", "Eclipse desk lamp", "Eclipse board game", "Eclipse chewing gum"),
    *("Eclipse trail shoes", "Eclipse wall clock", "Eclipse paperback", "Eclipse phone case", "Eclipse poster"),
    *("Solar eclipse glasses", "Eclipse scented candle", "Solar filter for cameras"),
]
_ECLIPSE_BEFORE = [0.2, 0.1, 0.45, 0.08, 0.15, 0.05, 0.1, 0.03, 0.03, 0.02, 0.03, 0.02]
_ECLIPSE_AFTER = [0.02, 0.01, 0.03, 0.01, 0.01, 0.01, 0.02, 0.01, 0.08, 0.7, 0.01, 0.3]
_KINDS = "Basic", "Classic", "Compact", "Deluxe", "Eco", "Everyday", "Mini", "Premium", "Pro", "Sturdy", "Travel", "XL"
# What shoppers care for. The shop's own ranking goes by the text match alone.
_TASTE = {"text_match": 0.35, "rating": 0.6, "discount": 0.3, "delivery_days": -0.4}
_SHOWN = 8
_RANKING_QUALITY = 0.35


class Shop:
    """The source of simulated searches and clicks."""

    def __init__(self) -> None:
        self._rng = rng = np.random.default_rng(7)
        self._people = count()
        world = ranked_world(default_attraction(len(QUERIES), len(_KINDS), rng), _RANKING_QUALITY, _SHOWN, rng)
        self._results = {query: [f"{kind} {query}" for kind in rng.permutation(_KINDS)] for query in QUERIES}
        self._attraction = dict(zip(QUERIES, world.attraction, strict=True))
        self._results[BREAKING], self._attraction[BREAKING] = _ECLIPSE_RESULTS, np.array(_ECLIPSE_BEFORE)

    def break_news(self) -> None:
        """Change what people who search for the breaking query want."""
        self._attraction[BREAKING] = np.array(_ECLIPSE_AFTER)

    def results(self, query: str) -> tuple[list[str], str]:
        """Return the engine's results for a query, and the one that people like best."""
        return self._results[query], self._results[query][self._attraction[query].argmax()]

    def searches(self, usual: float, surges: dict[str, float]) -> Iterator[tuple[Json, Floats]]:
        """Yield requests with their candidates' attraction. `surges` multiply the searches of some queries."""
        popularity = 1 / np.arange(3, len(QUERIES) + 3)
        for query, share in zip(QUERIES, popularity / popularity.sum(), strict=True):
            for _ in range(self._rng.poisson(usual * share * surges.get(query, 1))):
                yield self._request("default", query, self._results[query]), self._attraction[query]

    def browsings(self, number: int) -> Iterator[tuple[Json, Floats]]:
        """Yield requests for category pages, whose candidates have features, with their attraction."""
        for _ in range(number):
            features = self._rng.standard_normal((len(_KINDS), len(_TASTE))).round(2)
            features = features[(-features[:, 0]).argsort()]
            candidates = [
                Candidate(f"item-{at}", dict(zip(_TASTE, row, strict=True))) for at, row in enumerate(features.tolist())
            ]
            attraction = 1 / (1 + np.exp(2 - features @ list(_TASTE.values())))
            yield self._request("catalogue", self._rng.choice(QUERIES).item(), candidates), attraction

    def clicks(self, request: Json, attraction: Floats, answer: SelectAnswer) -> Iterator[Json]:
        ids = [each.id if isinstance(each, Candidate) else each for each in request["candidates"]]
        [clicked] = PositionBased().click(attraction[None, list(map(ids.index, answer.results))], self._rng)
        for at in np.flatnonzero(clicked) if answer.decision_id else ():
            yield {"decision_id": answer.decision_id, "document": answer.results[at]}

    def _request(self, surface: str, query: str, candidates: list[Any]) -> Json:
        user = next(self._people)
        return {"surface": surface, "query": query, "candidates": candidates, "k": _SHOWN, "user": user}
