"""Order a batch of searches in one pass. The server and the simulator both decide here."""

from collections.abc import Sequence
from itertools import chain
from random import Random
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from rankvane.arrays import Floats, Ints
from rankvane.contract.page import Page
from rankvane.core.cache import ModelCache
from rankvane.core.hashing import Keyring, normal_query
from rankvane.core.lift import cohort_of
from rankvane.models.counters.segments import segment_of
from rankvane.models.portfolio import choose_policies
from rankvane.models.registry import needs_of
from rankvane.policies.base import Prediction
from rankvane.policies.portfolio import AnyPolicy
from rankvane.policies.rankers.table import MAX_FEATURES
from rankvane.policies.rankers.trace import RankerTrace
from rankvane.policies.registry import SinglePolicy
from rankvane.records.features import pack_features, pack_traces
from rankvane.records.log import (
    PINNED,
    POSITION_BITS,
    Arm,
    Decision,
    Entry,
    Impression,
    ImpressionIndex,
    Listing,
    Trial,
    encode,
    pinned_results,
)
from rankvane.records.surface import Surface

T = TypeVar("T")


class Decided(NamedTuple):
    """The searches that one policy has ordered, with all that the log needs of them."""

    policy: SinglePolicy
    arm: Arm | None
    pages: list[Page]
    decisions: list[Decision]
    orders: list[list[int]]
    """For each decision, the indexes of the candidates to show."""
    prediction: Prediction
    trial: Trial | None
    traces: list[RankerTrace]


def open_decision(page: Page, surface: Surface, keyring: Keyring, nonces: Random) -> Decision:
    """Turn a request into what may be stored: ids hashed, the query in normal form, the seed fixed."""
    request = page.request
    typed = request.query or ""
    query = normal_query(typed)
    query_key = keyring.query_key(query)
    user, session = keyring.user_hash(request.user), keyring.session_hash(request.session)
    seed = keyring.session_seed(session, query_key, request.offset) if session else nonces.getrandbits(64)
    cohort, holdout = 0, False
    if user or session:
        bucket_hash = keyring.bucket_hash(user or session)
        holdout = bucket_hash < surface.settings.holdout * 2.0**64
        cohort = cohort_of(surface.lift_epoch, holdout, bucket_hash)
    segment = segment_of(request, surface.settings.segment_by) if surface.settings.segment_by else 0
    request_id = None if request.request_id is None else str(request.request_id)
    return Decision(
        query,
        Listing(query_key, request.offset, encode(page.ids), segment),
        len(page.ids),
        page.size,
        seed,
        user,
        session,
        cohort,
        holdout,
        page.constraints.pins or None,
        request_id,
        request.region,
        request.context,
        page.values,
        False,
        0 if typed.isascii() else keyring.former_key(typed, query),
    )


def decide(
    decisions: list[Decision],
    pages: list[Page],
    surface: Surface,
    cache: ModelCache,
    explore: bool,
    policy: AnyPolicy | None = None,
    trial: Trial | None = None,
) -> list[tuple[Sequence[int], Decided]]:
    """Order the searches. Return a `Decided` for each policy that takes part, with its searches' indexes."""
    cache.begin_batch()
    decided = []
    policy = policy or surface.settings.policy
    for member, arm, rows in choose_policies(policy, decisions, surface, cache.parameters, explore):
        own, own_pages = pick(decisions, rows), pick(pages, rows)
        prediction = cache.predict(member, own, own_pages, explore)
        orders = arrange(own, member.scores(prediction) if explore else member.best_scores(prediction))
        traces = traces_of(prediction, range(len(own)))
        decided.append((rows, Decided(member, arm, own_pages, own, orders, prediction, trial, traces)))
    return decided


def traces_of(prediction: Prediction, rows: Sequence[int]) -> list[RankerTrace]:
    """Return the prediction's ranker trace, if it has one, labelled with its searches' rows in the entry."""
    return [replace(prediction.ranked.trace, rows=list(rows))] if prediction.ranked else []


def pick(items: list[T], rows: Sequence[int]) -> list[T]:
    """Return the items at `rows`, which must be in rising order."""
    return items if len(rows) == len(items) else [items[row] for row in rows]


def arrange(decisions: Sequence[Decision], scores: Floats) -> list[list[int]]:
    """Sort by score, then apply the holdout, the pins and the page's size."""
    orders = []
    for decision, order in zip(decisions, (-scores).argsort(kind="stable").tolist(), strict=True):
        size = decision.size
        if decision.holdout:
            order = list(range(size))
        elif size < len(order):
            order = [index for index in order if index < size]
        if decision.pins:
            order = decision.constraints.apply(order)
        orders.append(order[: decision.shown_count])
    return orders


def log_records(decided: Decided, surface: Surface) -> tuple[Entry, ImpressionIndex]:
    """Build the log's entry for these decisions, and the index against which their clicks are checked."""
    decisions, documents, prediction = decided.decisions, decided.prediction.draws.documents, decided.prediction
    shown_counts = [decision.shown_count for decision in decisions]
    shown: Ints = np.fromiter(chain.from_iterable(decided.orders), np.uint16)
    first_pages = np.array([not decision.offset for decision in decisions]).repeat(shown_counts)
    real = prediction.real() if sum(prediction.sizes) < documents.size else ...
    # A trace has the numbers already, unless its table had no room for all names.
    in_traces = decided.traces and all(len(trace.names) < MAX_FEATURES for trace in decided.traces)
    entry = Entry(
        decided.policy,
        decisions,
        shown.tobytes(),
        prediction.location[real].tobytes(),
        prediction.spread[real].tobytes(),
        b"" if prediction.multiplier is None else prediction.multiplier[real].tobytes(),
        prediction.experience.tobytes(),
        decided.arm,
        b"" if in_traces and not needs_of(surface).features else pack_features(decided.pages),
        decided.trial,
        pack_traces(decided.traces),
        # During an experiment, those outside the holdout may get another policy than this one.
        0 if surface.running else surface.settings.holdout,
    )
    impression_index = ImpressionIndex(
        [decision.listing.query_key for decision in decisions],
        [decision.listing.segment for decision in decisions],
        [decision.listing.offset for decision in decisions],
        [decision.cohort for decision in decisions],
        [decision.person for decision in decisions],
        shown_counts,
        documents[np.arange(len(decisions)).repeat(shown_counts), shown].tobytes(),
        surface.click_window_ms,
        np.where(pinned_results(decisions, shown), PINNED, (shown + 1) * first_pages).tobytes(),
    )
    return entry, impression_index


def impression_of(index: ImpressionIndex, place: int, document: int) -> Impression | None:
    """Return how the decision at `place` showed a document, or None if it did not."""
    start = 8 * sum(index.shown_counts[:place])
    found = index.shown_keys.find(document.to_bytes(8, "little"), start, start + 8 * index.shown_counts[place])
    if found < 0:
        return None
    position, cohort = index.offsets[place] + (found - start) // 8, index.cohorts[place]
    position |= int.from_bytes(index.shown_indexes[found // 4 : found // 4 + 2], "little") << POSITION_BITS
    return Impression(index.query_keys[place], index.segments[place], position, cohort, index.people[place])
