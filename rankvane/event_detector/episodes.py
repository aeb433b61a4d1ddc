"""An alarm lasts as long as its signals do, so one surge is one alarm."""

import numpy as np

from rankvane.arrays import Floats, Ints, Records

FEATURES = "volume", "news", "reformulation", "geography"
EPISODE = np.dtype(
    [
        ("began", "<i8"),  # the bucket
        ("left", "<u4"),  # how many more calm buckets end it; zero outside an episode
        ("peak", "<f4", len(FEATURES)),
    ]
)

CALM = 0.5
_CALM_BUCKETS = 5


def follow_episodes(rows: Records, features: Floats, onsets: Ints, elapsed: int) -> None:
    """Update each series' episode in place. One begins when any of its row of `features` reaches 1.

    It then dates from the bucket in `onsets`.
    """
    strongest, left = features.max(axis=1), rows["left"].astype(int)
    # Empty buckets are calm only after a calm one, since a quiet site has them in the midst of a surge too.
    left -= (elapsed - 1) * (left < _CALM_BUCKETS)
    begins = (left <= 0) & (strongest >= 1)
    # An episode is known by when it began, so no two may share that.
    rows["began"][begins], rows["peak"][begins] = np.maximum(onsets, rows["began"] + 1)[begins], 0
    rows["left"] = np.where(begins | ((left > 0) & (strongest >= CALM)), _CALM_BUCKETS, np.maximum(left - 1, 0))
    rows["peak"] = np.maximum(rows["peak"], features)
