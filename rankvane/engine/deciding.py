"""Order a batch of searches in one pass. The server and the simulator both decide here."""

from collections.abc import Sequence
from itertools import chain
from random import Random
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.contract.page import Page, place_pins
from rankvane.engine.beliefs import BELIEF, Beliefs
from rankvane.engine.keyring import Keyring, normal_query
from rankvane.engine.lift import cohort_of
from rankvane.policies.base import Contest, Policy
from rankvane.policies.draws import Draws
from rankvane.store.records import Decision, Entry, Tickets, encode
from rankvane.store.surface import Surface


class Decided(NamedTuple):
    decisions: list[Decision]
    orders: list[list[int]]
    """For each decision, the indexes of the candidates to show."""
    contest: Contest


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
    request_id = None if request.request_id is None else str(request.request_id)
    return Decision(
        query,
        (query_key, request.offset, encode(page.ids)),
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
        page.features,
    )


def decide(decisions: list[Decision], beliefs: Sequence[Beliefs], policy: Policy, explore: bool = True) -> Decided:
    sizes = [decision.size for decision in decisions]
    shape = len(decisions), max(sizes)
    row_bytes = shape[1] * BELIEF.itemsize
    grid = np.ndarray(shape, BELIEF, b"".join([each.candidates.ljust(row_bytes, b"\0") for each in beliefs]))
    mean = grid["mean"].copy()
    for row, decision in enumerate(decisions):
        if decision.values:
            mean[row, : decision.size] *= decision.values
    contest = Contest(
        mean,
        grid["doubt"],
        np.array([each.experience for each in beliefs], np.float32)[:, None],
        sizes,
        Draws(np.array([decision.seed for decision in decisions], np.uint64)[:, None], grid["document"]),
    )
    scores = policy.scores(contest) if explore else policy.best_scores(contest)
    return Decided(decisions, arrange(decisions, scores), contest)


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
    mean, doubt = contest.mean, contest.doubt
    if sum(contest.sizes) < documents.size:
        real = contest.real()
        mean, doubt = mean[real], doubt[real]
    entry = Entry(
        surface.settings.policy,
        decisions,
        shown.tobytes(),
        mean.tobytes(),
        doubt.tobytes(),
        contest.experience.tobytes(),
    )
    tickets = Tickets(
        [decision.listing[0] for decision in decisions],
        [decision.listing[1] for decision in decisions],
        [decision.cohort for decision in decisions],
        shown_counts,
        documents[np.arange(len(decisions)).repeat(shown_counts), shown].tobytes(),
    )
    return entry, tickets


def showing_of(tickets: Tickets, place: int, document: int) -> tuple[int, int, int] | None:
    """The query key, position and cohort with which a decision showed a document; None if it did not."""
    start = 8 * sum(tickets.shown_counts[:place])
    found = tickets.shown_keys.find(document.to_bytes(8, "little"), start, start + 8 * tickets.shown_counts[place])
    if found < 0:
        return None
    return tickets.query_keys[place], tickets.offsets[place] + (found - start) // 8, tickets.cohorts[place]
