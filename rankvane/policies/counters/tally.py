"""Add showings and rewards to a table, and forget documents that are no longer candidates."""

from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Ints, Keys, locate, within_runs
from rankvane.policies.counters.positions import band_of
from rankvane.policies.counters.table import DOCUMENT, Table

# A query keeps twice its longest current list of candidates, and at least this many documents.
MIN_DOCUMENTS_KEPT = 128
# A float32 stops counting at 16 million, so evidence is halved well before. Rates stay as they are.
MAX_EVIDENCE = 1e6


class Candidates(NamedTuple):
    """Every candidate of some searches, in the order they were made."""

    owners: Ints
    keys: Keys
    names: list[str]
    ranks: Ints
    times: Ints
    list_sizes: Ints


class Showings(NamedTuple):
    candidates: Ints
    positions: Ints
    weights: Floats


class Rewards(NamedTuple):
    keys: Keys
    positions: Ints
    slots: Ints
    weights: Floats


def tally(table: Table, candidates: Candidates, shown: Showings, rewards: Rewards, forget_before: float) -> Table:
    # A document gets its row when it is first shown: until then there is nothing to know about it.
    rows = locate(table.documents["key"], candidates.keys)
    unknown = np.flatnonzero(rows < 0)
    first_shown = shown.candidates[rows[shown.candidates] < 0]
    new_keys, firsts = np.unique(candidates.keys[first_shown], return_index=True)
    new = first_shown[firsts]
    among_new = locate(new_keys, candidates.keys[unknown])
    rows[unknown] = np.where(among_new < 0, -1, among_new + len(table.documents))

    documents = np.zeros(len(table.documents) + len(new), DOCUMENT)
    documents[: len(table.documents)] = table.documents
    documents["key"][len(table.documents) :] = new_keys
    owners = np.concatenate([table.owners(), candidates.owners[new]])
    names = table.names + [candidates.names[index] for index in new.tolist()]

    present = np.flatnonzero(rows >= 0)
    documents["seen_at"][rows[present]] = candidates.times[present]
    documents["rank"][rows[present]] = candidates.ranks[present]

    shown_rows = rows[shown.candidates]
    np.add.at(documents["impressions"], shown_rows, np.uint64(1))
    np.add.at(documents["shown"], (shown_rows, band_of(shown.positions)), shown.weights)

    rewarded = locate(documents["key"], rewards.keys)
    known = rewarded >= 0
    click = known & (rewards.slots == 0)
    np.add.at(documents["events"], (rewarded[known], rewards.slots[known]), rewards.weights[known])
    np.add.at(documents["clicked"], (rewarded[click], band_of(rewards.positions[click])), rewards.weights[click])
    np.add.at(documents["clicks"], rewarded[click], np.uint64(1))

    saturated = np.flatnonzero(documents["shown"].sum(axis=1) > MAX_EVIDENCE)
    for column in "shown", "clicked", "events":
        documents[column][saturated] /= 2

    # A query that only got a late click says nothing about its candidates, so it keeps them all.
    room = np.zeros(len(table.queries), int)
    np.maximum.at(room, candidates.owners, np.maximum(2 * candidates.list_sizes, MIN_DOCUMENTS_KEPT))
    order = np.lexsort((~documents["impressions"], ~documents["seen_at"], owners))
    counts = np.bincount(owners, minlength=len(room))
    fits = (within_runs(counts) < room.repeat(counts)) & (documents["seen_at"][order] + 1 >= forget_before)
    kept = order[fits | (room == 0).repeat(counts)]

    queries = table.queries.copy()
    queries["documents"] = np.bincount(owners[kept], minlength=len(room))
    return Table(queries, documents[kept], np.array(names, object)[kept].tolist())
