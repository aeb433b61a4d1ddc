"""Gather what a policy's model says about a batch of decisions."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np

from rankvane.arrays import Flags, Floats, Ints, Keys, Records, within_runs
from rankvane.contract.page import Page
from rankvane.core.cache import BeliefCache
from rankvane.draws import Draws
from rankvane.models.counters.beliefs import BELIEF, document_keys
from rankvane.policies.base import Policy, Prediction
from rankvane.policies.exp3 import PRIOR_POWER
from rankvane.policies.glm.model import Inputs
from rankvane.policies.glm.vocabulary import Row
from rankvane.policies.rankers.base import Ranker
from rankvane.policies.rankers.table import Numbers, tabulate
from rankvane.policies.rankers.trace import RankerInput
from rankvane.policies.supplied import Supplied
from rankvane.records.log import Decision

# The glm's doubt is shared by all queries, so it explores each as counters would after this many searches.
_GLM_EXPERIENCE = 50.0
_NO_FEATURES: Row = {}


def gather(policy: Policy, decisions: Sequence[Decision], pages: Sequence[Page], cache: BeliefCache) -> Prediction:
    source, sizes = policy.source, [decision.size for decision in decisions]
    shape = len(decisions), max(sizes)
    multiplier = _values(decisions, shape)
    if isinstance(policy, Ranker):
        return _played(policy, decisions, pages, cache)
    if source == "glm":
        inputs = glm_inputs(decisions, pages, cache)
        documents, (location, spread) = inputs.documents, cache.published.glm.predict(inputs)
        experience = [_GLM_EXPERIENCE] * len(decisions)
        if any(cache.weights[1:]):
            # The glm models clicks. What a click leads to, late conversions included, is for the counters to say.
            per_click = _beliefs(decisions, shape, cache)[0]["per_click"]
            multiplier = per_click if multiplier is None else multiplier * per_click
    else:
        grid, experience = _beliefs(decisions, shape, cache)
        documents, location, spread = grid["document"], grid["mean"], grid["stddev"]
        if isinstance(policy, Supplied):
            location, multiplier = _places(policy.ranking, pages, shape), None
        elif source == "gains":
            expected = cache.published.prior.mean_by_rank.take(_ranks(decisions, shape[1]), mode="clip")
            # Values are in the rewards that the gains were made of.
            location, multiplier = PRIOR_POWER * np.log(expected) + grid["gain"], None
    draws = Draws(np.array([decision.seed for decision in decisions], np.uint64)[:, None], documents)
    return Prediction(source, location, spread, multiplier, np.array(experience, np.float32)[:, None], sizes, draws)


def free_places(decisions: Sequence[Decision], width: int) -> tuple[Flags, list[int]]:
    """The candidates that are real and not pinned, and how many of them each page may need."""
    free = np.arange(width) < np.array([decision.size for decision in decisions])[:, None]
    places = [decision.shown_count for decision in decisions]
    for row, decision in enumerate(decisions):
        if decision.pins:
            free[row, list(decision.pins)] = False
            places[row] = min(places[row], decision.size - len(decision.pins))
    return free, places


def _played(ranker: Ranker, decisions: Sequence[Decision], pages: Sequence[Page], cache: BeliefCache) -> Prediction:
    documents, sizes = document_keys([decision.listing for decision in decisions])
    model, width = cache.published.rankers.get(ranker.key) or ranker.start(), documents.shape[1]
    draws = Draws(np.array([decision.seed for decision in decisions], np.uint64)[:, None], documents)
    table = tabulate([page.numbers or page.features for page in pages], width, [*model.unseen, *model.names])
    ranked = ranker.rank(RankerInput(model, table, *free_places(decisions, width), draws))
    nothing = np.zeros(documents.shape, np.float32)
    return Prediction(
        "features",
        ranked.best.clip(-3e38, 3e38).astype(np.float32),
        nothing,
        None,
        np.zeros((len(sizes), 1), np.float32),
        sizes,
        draws,
        ranked,
    )


def glm_inputs(decisions: Sequence[Decision], pages: Sequence[Page], cache: BeliefCache) -> Inputs:
    documents: Keys = document_keys([decision.listing for decision in decisions])[0]
    width = documents.shape[1]
    features = [[*page.features, *[_NO_FEATURES] * (width - len(page.features))] for page in pages]
    contexts = [decision.full_context() for decision in decisions]
    return cache.published.glm.inputs(
        documents, _ranks(decisions, width), list(chain.from_iterable(features)), contexts, _tables(pages, width)
    )


def _tables(pages: Sequence[Page], width: int) -> list[tuple[Ints, Numbers]]:
    """Pages with the same names share one, which comes with its rows' indexes among the padded candidates."""
    alike: defaultdict[tuple[str, ...], dict[int, Floats]] = defaultdict(dict)
    for row, page in enumerate(pages):
        if page.numbers:
            alike[tuple(page.numbers.names)][row * width] = page.numbers.values
    tables = []
    for names, parts in alike.items():
        sizes = np.array(list(map(len, parts.values())))
        indexes = np.repeat(list(parts), sizes) + within_runs(sizes)
        tables.append((indexes, Numbers(list(names), np.concatenate(list(parts.values())))))
    return tables


def _places(ranking: str, pages: Sequence[Page], shape: tuple[int, int]) -> Floats:
    listed: list[list[int]] = []
    for page in pages:
        # Each is taken out as it is found, so a repeated id counts once.
        take = dict(zip(page.ids, range(len(page.ids)), strict=True)).pop
        found = [take(name, -1) for name in map(str, (page.request.rankings or {}).get(ranking, ()))]
        listed.append([index for index in found if index >= 0] if -1 in found else found)
    counts, places = np.array(list(map(len, listed))), np.zeros(shape, np.float32)
    columns = np.fromiter(chain.from_iterable(listed), int)
    places[np.arange(len(pages)).repeat(counts), columns] = counts.repeat(counts) - within_runs(counts)
    return places


def _ranks(decisions: Sequence[Decision], width: int) -> Ints:
    ranks: Ints = np.arange(width) + np.array([decision.offset for decision in decisions])[:, None]
    return ranks


def _beliefs(decisions: Sequence[Decision], shape: tuple[int, int], cache: BeliefCache) -> tuple[Records, list[float]]:
    beliefs, row_bytes = cache.beliefs([decision.listing for decision in decisions]), shape[1] * BELIEF.itemsize
    grid = np.ndarray(shape, BELIEF, b"".join([each.candidates.ljust(row_bytes, b"\0") for each in beliefs]))
    return grid, [each.experience for each in beliefs]


def _values(decisions: Sequence[Decision], shape: tuple[int, int]) -> Floats | None:
    values = None
    for row, decision in enumerate(decisions):
        if decision.values:
            values = np.ones(shape, np.float32) if values is None else values
            values[row, : decision.size] = decision.values
    return values
