"""Which documents have weights of their own: the most shown, as many as fit in a fixed size."""

import numpy as np

from rankvane.arrays import Floats, Keys, Records, locate
from rankvane.policies.clickers import CLICKER_FIELDS
from rankvane.policies.glm.model import DEVIATIONS

MEMBER = np.dtype(
    [
        ("key", "<u8"),
        ("activity", "<f8"),  # recent impressions
        ("faded", "<f8"),  # `Progress.faded` when its evidence was stored
        ("learned", "<i8"),  # `Progress.learned` then
        ("constant", "<f8", 2),  # `Group.tally` of its constant
        ("context", "<f8", 2),  # and of its weights on the context
        *CLICKER_FIELDS,
    ]
)
MAX_WEIGHT_BYTES = 2 << 20
MAX_MEMBERS = 20_000
_ACTIVITY_HALF_LIFE_DECISIONS = 20_000
# These bound the work of one batch.
_BATCH_MEMBERS = 1000
_BATCH_CELLS = 600_000
_BATCH_STALE = 10
_STALE_FADING = 0.3
# A document is neglected once the typical one has been shown this many times as often.
_NEGLECT_RATIO = 50
_NEGLECT_STDDEV = 1.2


def enrol(roster: Records, shown: Keys, decisions: int, width: int, faded: float) -> tuple[Records, Keys]:
    """Return the roster after a batch, sorted by key, and the sorted keys of the members to train on it."""
    keys, counts = np.unique(shown, return_counts=True)
    busiest = (-counts).argsort(kind="stable")[: min(_BATCH_MEMBERS, _BATCH_CELLS // width**2)]
    found = locate(roster["key"], keys)
    roster = roster.copy()
    roster["activity"] *= 0.5 ** (decisions / _ACTIVITY_HALF_LIFE_DECISIONS)
    roster["activity"][found[found >= 0]] += counts[found >= 0]
    new = busiest[found[busiest] < 0]
    newcomers = np.zeros(len(new), MEMBER)
    newcomers["key"], newcomers["activity"], newcomers["faded"] = keys[new], counts[new], faded
    roster = np.concatenate([roster, newcomers])
    room = min(MAX_MEMBERS, MAX_WEIGHT_BYTES // (4 * width * (1 + DEVIATIONS)))
    roster = roster[(-roster["activity"]).argsort(kind="stable")[:room]]
    roster = roster[roster["key"].argsort()]
    # A document that is never shown must still be seen to fade, or it would never be tried again.
    stalest = roster[roster["faded"].argsort()[:_BATCH_STALE]]
    stale = stalest["key"][stalest["faded"] < faded - _STALE_FADING]
    return roster, np.intersect1d(np.union1d(keys[busiest], stale), roster["key"])


def neglect(roster: Records) -> Floats:
    """Return extra uncertainty for each member, then for any other document, if it has hardly been shown.

    Without it, a document that starts low in the caller's order can wait for ever behind a fair one. Where
    documents seldom recur, little is gained by getting to know one, and this stays at zero.
    """
    activity = np.append(roster["activity"], 0) + 1
    behind = np.average(np.log(activity), weights=activity) - np.log(_NEGLECT_RATIO * activity)
    stddev: Floats = _NEGLECT_STDDEV * np.maximum(behind, 0)
    return stddev.astype(np.float32)
