"""Tell a query's usual list of candidates from a filtered one.

People who filter want other things, so what they click says little about the unfiltered list. A query remembers the
first few results of its usual list. A list that lacks half of them is a view, which has counters of its own.
"""

import numpy as np

from rankvane.arrays import Flags, Ints, Keys, Records
from rankvane.policies.counters.table import USUAL_MARKS

# A usual search outweighs this many others, up to a limit. When it is outweighed, the list has changed for good.
_USUAL_VOTES, _MOST_VOTES = 4, 40
_PLACES = np.arange(USUAL_MARKS)
_VIEW_SALT = np.uint64(0xD6E8FEB86659FD93)


def view_keys(queries: Records, documents: Keys, sizes: Ints) -> Keys:
    """Return each list's view, or zero for a usual one. `documents` has the lists end to end, and each has a query."""
    missing, marked = _missing(queries, documents, sizes)
    views = np.zeros(len(sizes), np.uint64)
    if (unusual := (2 * missing >= marked) & (missing >= 2) & (sizes > 0)).any():
        # The least of its keys stays the same when a list is reordered, and mostly when it changes a little.
        least = np.minimum.reduceat(np.append(documents, ~np.uint64(0)), sizes.cumsum() - sizes)
        views[unusual] = least[unusual] * _VIEW_SALT
    return views


def follow_lists(queries: Records, owners: Ints, documents: Keys, sizes: Ints, searches: Ints) -> Keys:
    """Return `view_keys` of a batch's lists, and keep their queries' usual lists up to date.

    `owners` has each list's query, and `searches` how many first pages had it. Later pages are never views.
    """
    longest_last, marks = np.lexsort((searches, sizes)), _first_marks(documents, sizes)

    def adopt(chosen: Flags) -> None:
        lists = longest_last[chosen[longest_last]]
        queries["usual_list"][owners[lists]] = marks[lists]

    first = (searches > 0) & (sizes > 0)
    if not first.any():
        return np.zeros(len(sizes), np.uint64)
    adopt(first & (queries["usual_list"][owners, 0] == 0))
    views = view_keys(queries[owners], documents, sizes) * first
    votes = queries["usual_votes"] + np.bincount(owners, np.where(views, -1, _USUAL_VOTES) * searches, len(queries))
    queries["usual_votes"] = votes.clip(0, _MOST_VOTES)
    outvoted = (votes < 0)[owners]
    missing, _ = _missing(queries[owners], documents, sizes)
    adopt(first & (outvoted | ((missing <= 1) & (sizes >= USUAL_MARKS - 1)) | (missing == 0)))
    views[outvoted] = 0
    return views


def _missing(queries: Records, documents: Keys, sizes: Ints) -> tuple[Ints, Ints]:
    """Count the results of its query's usual list that each list lacks, and those that there are."""
    usual = queries["usual_list"]
    absent = usual != 0
    marked = absent.sum(axis=1)
    # Most lists start exactly as usual, and need no search.
    absent &= usual != _first_marks(documents, sizes)
    if absent.any():
        lists = np.arange(len(sizes)).repeat(sizes)
        searched = absent.any(axis=1)[lists]
        rows, places = np.nonzero(usual[lists[searched]] == _marks(documents[searched])[:, None])
        absent[lists[searched][rows], places] = False
    return absent.sum(axis=1), marked


def _first_marks(documents: Keys, sizes: Ints) -> Ints:
    """Return the marks of each list's first results, and zeros where it is too short."""
    firsts = np.append(documents, np.uint64(0)).take((sizes.cumsum() - sizes)[:, None] + _PLACES, mode="clip")
    marks: Ints = _marks(firsts) * (sizes[:, None] > _PLACES)
    return marks


def _marks(documents: Keys) -> Ints:
    marks: Ints = documents.astype(np.uint16) | 1
    return marks
