"""An alarm lasts as long as its signals do, so one surge is one alarm."""

import numpy as np

from rankvane.arrays import Floats, Records

FEATURES = "volume", "news", "reformulation", "geography"
EPISODE = np.dtype(
    [
        ("began", "<i8"),  # the bucket
        ("left", "<u4"),  # how many more calm buckets end it; zero outside an episode
        ("peak", "<f4", len(FEATURES)),
    ]
)

_CALM = 0.5
_CALM_BUCKETS = 5


def follow_episodes(rows: Records, features: Floats, bucket: int, elapsed: int) -> None:
    """Update each series' episode in place. One begins when any of its row of `features` reaches 1."""
    strongest, left = features.max(axis=1), rows["left"].astype(int) - (elapsed - 1)
    begins = (left <= 0) & (strongest >= 1)
    rows["began"][begins], rows["peak"][begins] = bucket, 0
    rows["left"] = np.where(begins | ((left > 0) & (strongest >= _CALM)), _CALM_BUCKETS, np.maximum(left - 1, 0))
    rows["peak"] = np.maximum(rows["peak"], features)
