"""Add impressions and rewards to a table, and forget documents that are no longer candidates."""

from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Ints, Keys, Records, locate, within_runs
from rankvane.policies.clickers import count_clicks, is_pushed
from rankvane.policies.counters.positions import band_of
from rankvane.policies.counters.table import DOCUMENT, Table
from rankvane.policies.exp3 import MAX_GAIN

# A query keeps twice its longest recent list of candidates, within these bounds, and some rewarded ones more.
DOCUMENTS_KEPT = 256, 3000
REWARDED_DOCUMENTS_KEPT = 1000
# A float32 stops counting at 16 million, so evidence is halved well before. Rates stay as they are.
MAX_EVIDENCE = 1e6
# A document's usual rank is the mean over about this many lists.
_RANK_MEMORY = 200


class Candidates(NamedTuple):
    """Every candidate of some lists, in the order in which those were last searched."""

    owners: Ints
    keys: Keys
    names: Records
    ranks: Ints
    times: Ints
    list_sizes: Ints
    log_values: Floats
    listed: Ints
    """In how many searches it had this rank in its query's usual list."""


class Impressions(NamedTuple):
    """Shown results, each with the index of its candidate."""

    candidates: Ints
    positions: Ints
    weights: Floats


class CountedRewards(NamedTuple):
    """Rewards, each with the key of its query and document."""

    keys: Keys
    positions: Ints
    slots: Ints
    people: Ints
    """Two columns: marks of the user and of the session."""
    weights: Floats


GAIN = np.dtype([("query", "<u8"), ("document", "<u8"), ("gain", "<f4"), ("ms", "<i8")])


def add_gains(table: Table, gains: Records) -> None:
    """Add exp3's GAIN records to their documents, but for those from before a change."""
    documents, owners = table.documents, table.owners()
    rows = locate(documents["key"], gains["query"] ^ gains["document"])
    fair = np.flatnonzero(rows >= 0)
    fair = fair[
        ~is_pushed(documents, rows[fair]) & (gains["ms"][fair] >= table.queries["changed_ms"][owners[rows[fair]]])
    ]
    np.add.at(documents["gain"], rows[fair], gains["gain"][fair])
    highest = np.full(len(table.queries), MAX_GAIN, np.float32)
    np.maximum.at(highest, owners, documents["gain"])
    documents["gain"] *= MAX_GAIN / highest[owners]


def tally(
    table: Table, candidates: Candidates, shown: Impressions, rewards: CountedRewards, stale_before: float
) -> Table:
    """Return the table with these impressions and rewards added, and without stale documents."""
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
    names = table.names + candidates.names[new].tolist()

    present = np.flatnonzero(rows >= 0)
    documents["seen_at"][rows[present]] = candidates.times[present]
    _follow_ranks(documents, rows[present], candidates, present)

    shown_rows = rows[shown.candidates]
    np.add.at(documents["impressions"], shown_rows, np.uint64(1))
    np.add.at(documents["shown"], (shown_rows, band_of(shown.positions)), shown.weights)

    rewarded = locate(documents["key"], rewards.keys)
    known = rewarded >= 0
    click = known & (rewards.slots == 0)
    np.add.at(documents["events"], (rewarded[known], rewards.slots[known]), rewards.weights[known])
    np.add.at(documents["clicked"], (rewarded[click], band_of(rewards.positions[click])), rewards.weights[click])
    pushed = rewarded[click][count_clicks(documents, rewarded[click], rewards.people[click])]
    for column in "clicked", "events", "gain":
        documents[column][pushed] = 0

    saturated = np.flatnonzero(documents["shown"].sum(axis=1) > MAX_EVIDENCE)
    for column in "shown", "clicked", "events":
        documents[column][saturated] /= 2

    queries = table.queries.copy()
    np.maximum.at(queries["widest"], candidates.owners, candidates.list_sizes.astype(float))
    kept = _worth_keeping(documents, owners, np.clip(2 * queries["widest"], *DOCUMENTS_KEPT), stale_before)
    queries["documents"] = np.bincount(owners[kept], minlength=len(queries))
    return Table(queries, documents[kept], np.array(names, object)[kept].tolist())


def _follow_ranks(documents: Records, rows: Ints, candidates: Candidates, present: Ints) -> None:
    """Keep each document's mean log rank and its latest value. Other lists say them only until a usual one has."""
    ranks, listed = candidates.ranks[present], candidates.listed[present]
    unlisted = documents["listed"][rows] == 0
    documents["rank"][rows[unlisted]] = ranks[unlisted]
    telling = unlisted | (listed > 0)
    documents["log_value"][rows[telling]] = candidates.log_values[present[telling]]
    added = np.bincount(rows, listed, len(documents))
    lists = np.maximum(np.minimum(documents["listed"] + added, _RANK_MEMORY), added)
    before = np.log1p(documents["rank"]) + documents["rank_offset"]
    means = before + np.bincount(rows, listed * (np.log1p(ranks) - before[rows]), len(documents)) / np.maximum(lists, 1)
    documents["rank"], documents["listed"] = np.rint(np.expm1(means)), np.minimum(lists, _RANK_MEMORY)
    documents["rank_offset"] = (means - np.log1p(documents["rank"])).round(4)


def _worth_keeping(documents: Records, owners: Ints, room: Floats, stale_before: float) -> Ints:
    """Rows grouped by query. Those that were candidates longest ago go first, and rewarded ones last."""
    order = np.lexsort((~documents["impressions"], ~documents["seen_at"], owners))
    order = order[documents["seen_at"][order] + 1 >= stale_before]
    fits = within_runs(np.bincount(owners[order])) < room[owners[order]]
    spared = np.flatnonzero(~fits)
    spared = spared[documents["events"][order[spared]].any(axis=1)]
    fits[spared] = within_runs(np.bincount(owners[order[spared]])) < REWARDED_DOCUMENTS_KEPT
    kept: Ints = order[fits]
    return kept
