"""Open the history that release 0.1.0 stored."""

import numpy as np

from rankvane.event_detector.crowd import beside_others
from rankvane.event_detector.rise import rise
from rankvane.event_detector.runs import LEAST_RISE
from rankvane.event_detector.watchlist import WATCHED, Watchlist

# Its levels were averages over this many buckets.
_LEVEL_BUCKETS = 30


def upgrade(watchlist: Watchlist) -> None:
    """Give the rows the present layout, if they have the former one. Only their brief spikes are forgotten."""
    old = watchlist.rows
    if old.dtype == WATCHED:
        return
    rows = watchlist.rows = np.zeros(len(old), WATCHED)
    for field in "key", "mass", "counts", "episode":
        rows[field] = old[field]
    for window in "lately", "before":
        counts = rows["shares"][window] = old["shares"][window]
        rows["shares"][f"others_{window}"] = counts.sum(axis=0) - counts

    volume, former = rows["volume"], old["volume"]
    volume["age"], volume["known"] = former["age"], np.minimum(former["age"], _LEVEL_BUCKETS)
    volume["usual"] = beside_others(rows["key"], former["level"], watchlist.group_levels)
    # It kept each hour's highest count, whether that was a surge or not.
    peaks = former["peaks"].astype(float)
    surges = rise(np.expm1(peaks), former["level"][:, None, None] + 1e-3, LEAST_RISE) >= 1
    rushes = volume["rushes"]
    rushes["hour"], rushes["hours"], rushes["rates"] = former["hour"], (peaks > 0).sum(axis=(1, 2)), peaks * surges
