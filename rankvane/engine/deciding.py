"""Order a batch of searches in one pass. The server and the simulator both decide here."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, chain
from random import Random
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from rankvane.arrays import Floats, Ints
from rankvane.contract.page import Page, place_pins
from rankvane.engine.cache import BeliefCache
from rankvane.engine.contests import gather
from rankvane.engine.keyring import Keyring, normal_query
from rankvane.engine.lift import cohort_of
from rankvane.engine.segments import segment_of
from rankvane.policies.base import Contest
from rankvane.policies.portfolio import AnyPolicy, Portfolio
from rankvane.policies.rankers.play import Play
from rankvane.policies.rankers.table import MAX_FEATURES
from rankvane.policies.registry import SinglePolicy
from rankvane.store.features import pack_features
from rankvane.store.rankers import pack_plays
from rankvane.store.records import Arm, Decision, Entry, Showing, Tickets, Trial, encode
from rankvane.store.surface import Surface

T = TypeVar("T")


class Decided(NamedTuple):
    policy: SinglePolicy
    arm: Arm | None
    pages: list[Page]
    decisions: list[Decision]
    orders: list[list[int]]
    """For each decision, the indexes of the candidates to show."""
    contest: Contest
    trial: Trial | None
    plays: list[Play]


def open_decision(page: Page, surface: Surface, keyring: Keyring, nonces: Random) -> Decision:
    """Turn a request into what may be stored: ids hashed, the query in normal form, the seed fixed."""
    request = page.request
    query = normal_query(request.query or "")
    query_key = keyring.query_key(query)
    user, session = keyring.user_hash(request.user), keyring.session_hash(request.session)
    seed = keyring.session_seed(session, query_key, request.offset) if session else nonces.getrandbits(64)
    cohort, holdout = 0, False
    if user or session:
        lot = keyring.lot(user or session)
        holdout = lot < surface.settings.holdout * 2.0**64
        cohort = cohort_of(surface.lift_epoch, holdout, lot)
    segment = segment_of(request, surface.settings.segment_by) if surface.settings.segment_by else 0
    request_id = None if request.request_id is None else str(request.request_id)
    return Decision(
        query,
        (query_key, request.offset, encode(page.ids), segment),
        len(page.ids),
        page.size,
        seed,
        user,
        session,
        cohort,
        holdout,
        page.pins,
        request_id,
        request.region,
        request.context,
        page.values,
    )


def decide(
    decisions: list[Decision],
    pages: list[Page],
    surface: Surface,
    cache: BeliefCache,
    explore: bool,
    policy: AnyPolicy | None = None,
    trial: Trial | None = None,
) -> list[tuple[Sequence[int], Decided]]:
    """One `Decided` for each policy that takes part, with the indexes of its decisions."""
    cache.begin_batch()
    decided = []
    for member, arm, rows in choose_policies(policy or surface.settings.policy, decisions, surface, cache, explore):
        own, own_pages = pick(decisions, rows), pick(pages, rows)
        contest = gather(member, own, own_pages, cache)
        orders = arrange(own, member.scores(contest) if explore else member.best_scores(contest))
        decided.append(
            (rows, Decided(member, arm, own_pages, own, orders, contest, trial, plays_of(contest, range(len(own)))))
        )
    return decided


def plays_of(contest: Contest, rows: Sequence[int]) -> list[Play]:
    return [replace(contest.played.play, rows=list(rows))] if contest.played else []


def pick(items: list[T], rows: Sequence[int]) -> list[T]:
    """`rows` rise."""
    return items if len(rows) == len(items) else [items[row] for row in rows]


def choose_policies(
    policy: AnyPolicy, decisions: Sequence[Decision], surface: Surface, cache: BeliefCache, explore: bool
) -> list[tuple[SinglePolicy, Arm | None, Sequence[int]]]:
    if not isinstance(policy, Portfolio):
        return [(policy, None, range(len(decisions)))]
    allocation = surface.allocation(policy, cache.published.allocation)
    names, bounds = list(allocation.shares), list(accumulate(allocation.shares.values()))
    rows_of = defaultdict(list)
    for row, decision in enumerate(decisions):
        rows_of[names[bisect(bounds[:-1], decision.seed / 2**64)] if explore else allocation.best].append(row)
    return [
        (policy.policies[name], (allocation.epoch, name, allocation.shares[name]), rows)
        for name, rows in rows_of.items()
    ]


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
            order = place_pins(order, decision.pins)
        orders.append(order[: decision.shown_count])
    return orders


def log_records(decided: Decided, surface: Surface) -> tuple[Entry, Tickets]:
    decisions, documents, contest = decided.decisions, decided.contest.draws.documents, decided.contest
    shown_counts = [decision.shown_count for decision in decisions]
    shown: Ints = np.fromiter(chain.from_iterable(decided.orders), np.uint16)
    real = contest.real() if sum(contest.sizes) < documents.size else ...
    # A play has the numbers already, unless its table had no room for all names.
    in_plays = decided.plays and all(len(play.names) < MAX_FEATURES for play in decided.plays)
    entry = Entry(
        decided.policy,
        decisions,
        shown.tobytes(),
        contest.location[real].tobytes(),
        contest.spread[real].tobytes(),
        b"" if contest.worth is None else contest.worth[real].tobytes(),
        contest.experience.tobytes(),
        decided.arm,
        b"" if in_plays and "glm" not in surface.sources else pack_features(decided.pages),
        decided.trial,
        pack_plays(decided.plays),
        # During an experiment, those outside the holdout may get another policy than this one.
        0 if surface.running else surface.settings.holdout,
    )
    tickets = Tickets(
        [decision.listing[0] for decision in decisions],
        [decision.listing[3] for decision in decisions],
        [decision.listing[1] for decision in decisions],
        [decision.cohort for decision in decisions],
        [decision.person for decision in decisions],
        shown_counts,
        documents[np.arange(len(decisions)).repeat(shown_counts), shown].tobytes(),
        surface.click_window_ms,
    )
    return entry, tickets


def showing_of(tickets: Tickets, place: int, document: int) -> Showing | None:
    """How a decision showed a document; None if it did not."""
    start = 8 * sum(tickets.shown_counts[:place])
    found = tickets.shown_keys.find(document.to_bytes(8, "little"), start, start + 8 * tickets.shown_counts[place])
    if found < 0:
        return None
    position = tickets.offsets[place] + (found - start) // 8
    return tickets.query_keys[place], tickets.segments[place], position, tickets.cohorts[place], tickets.people[place]
