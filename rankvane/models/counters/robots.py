"""Find the searches of a crawler that follows every link."""

from typing import NamedTuple

import numpy as np

from rankvane.arrays import Flags, Ints, locate, within_runs
from rankvane.models.batches import TrainingBatch

# People do not click this many results in a moment, nor every result of a page that has this many.
_MOST_CLICKS, _LEAST_PAGE = 7, 4
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)


class Matched(NamedTuple):
    """A batch's rewards, matched to its decisions."""

    searches: Ints
    """For each reward, its decision's index, or -1 if an earlier batch had it."""
    crawled_searches: Flags
    crawled_rewards: Flags


def follows_every_link(clicks: Ints, shown: Ints) -> Flags:
    """Say which searches have more clicks than a person makes, given how many results each showed."""
    return clicks >= shown.clip(_LEAST_PAGE, _MOST_CLICKS)


def match_rewards(batch: TrainingBatch) -> Matched:
    """Find each reward's search, and mark the searches and rewards of crawlers."""
    sizes, rewards = np.array([len(entry.decisions) for _, entry in batch.entries], int), batch.rewards
    ids = np.array([entry_id for entry_id, _ in batch.entries], np.uint64).reshape(-1, 2)
    ours = (ids @ _MIXERS).repeat(sizes) + within_runs(sizes).astype(np.uint64)
    theirs = np.column_stack([rewards["ms"], rewards["sequence"]]).astype(np.uint64) @ _MIXERS + rewards["decision"]
    searches, which = locate(ours, theirs), np.unique(theirs, return_inverse=True)[1]
    clicks = np.bincount(which, rewards["slot"] == 0)[which]
    shown = np.array([*(each.shown_count for each in batch.decisions), _MOST_CLICKS])[searches]
    crawled = follows_every_link(clicks, shown)
    return Matched(searches, np.isin(ours, theirs[crawled]), crawled)
