"""The chance that a policy shows each candidate in each logged place: by row, place and candidate.

The logging policy's are drawn again from the logged posteriors, and the page that was really shown counts as one of
the draws. Given those draws, each was as likely to be the shown one, so their shares are exact propensities.
"""

from collections.abc import Callable

import numpy as np

from rankvane.arrays import Floats, Ints, text_keys
from rankvane.draws import Draws
from rankvane.evaluation.slates import Logging, Slates
from rankvane.policies.base import Prediction
from rankvane.policies.random import Random
from rankvane.policies.rankers.pairwise import Pairwise, plackett_luce
from rankvane.policies.registry import SinglePolicy

DRAWS = 32
_CELLS = 200_000


def uniform(slates: Slates) -> Floats:
    """Return the chances under a uniform shuffle of the candidates that are not pinned."""
    free = slates.free()
    chances: Floats = (free / np.maximum(free.sum(axis=1, keepdims=True), 1))[:, None]
    return chances


def certain(slates: Slates, picks: Ints) -> Floats:
    """Return the chances under a policy that always makes these picks."""
    chances: Floats = (picks[..., None] == np.arange(slates.candidates.shape[1])).astype(np.float32)
    return chances


def picks_by(slates: Slates, scores: Floats, rows: slice = slice(None)) -> Ints:
    """Return the candidate that the scores put in each logged place, or -1. `scores` may have leading axes."""
    free, places = slates.free(), slates.places()[rows]
    free = free if len(free) == 1 else free[rows]
    orders = (-scores if free.all() else np.where(free, -scores, np.inf)).argsort(kind="stable")
    filled = places < free.sum(axis=1, keepdims=True)
    wanted = np.where(filled, places, 0).reshape((1,) * (orders.ndim - 2) + places.shape)
    return np.where(filled, np.take_along_axis(orders, wanted, axis=-1), -1)


def drawn(
    slates: Slates,
    policy: SinglePolicy,
    prediction: Prediction,
    rng: np.random.Generator,
    first: Callable[[slice, Ints], Ints] | None = None,
) -> Floats:
    """Estimate a policy's chances by drawing its pages many times. `first` may replace the first draw's picks."""
    width, places = slates.candidates.shape[1], slates.shown.shape[1]
    count, documents = DRAWS if policy.randomised else 1, text_keys(map(str, range(width)))[None]
    chances, step = np.empty((len(slates), places, width), np.float32), max(_CELLS // (count * width), 1)
    for rows in (slice(at, at + step) for at in range(0, len(slates), step)):
        location, spread, experience = (
            np.tile(each[rows], (count, 1)) for each in (prediction.location, prediction.spread, prediction.experience)
        )
        multiplier = None if prediction.multiplier is None else np.tile(prediction.multiplier[rows], (count, 1))
        size = len(prediction.location[rows])
        draws = Draws(rng.integers(2**64, size=(count * size, 1), dtype=np.uint64), documents)
        sizes = prediction.sizes[rows] * count
        tiled = Prediction(prediction.link, location, spread, multiplier, experience, sizes, draws)
        scores = plackett_luce(tiled.location, draws) if isinstance(policy, Pairwise) else policy.scores(tiled)
        picks = picks_by(slates, scores.reshape(count, size, width), rows)
        if first:
            picks[0] = first(rows, picks[0])
        cells = np.arange(size * places).reshape(size, places) * (width + 1) + picks + 1
        counts = np.bincount(cells.ravel(), minlength=size * places * (width + 1))
        chances[rows] = counts.reshape(size, places, -1)[..., 1:]
    return chances / np.float32(count)


def played(slates: Slates, logging: Logging, rng: np.random.Generator) -> tuple[Floats | None, Floats]:
    """Return the logging policy's own chances, if they can be known, and those with the holdout mixed in."""
    shown, holdout = certain(slates, slates.shown), logging.holdout[:, None]
    if not logging.redrawable:
        return None if holdout.any() else shown, shown

    def as_shown(rows: slice, picks: Ints) -> Ints:
        return np.where(holdout[rows], picks, slates.shown[rows])

    policy = logging.policy
    own = uniform(slates) if isinstance(policy, Random) else drawn(slates, policy, logging.prediction, rng, as_shown)
    if not (holdout.any() or logging.holdout_share.any()):
        return own, own
    share = np.where(logging.holdout_share > 0, logging.holdout_share, logging.holdout)
    share = share[:, None, None].astype(np.float32)
    return own, (1 - share) * own + share * certain(slates, picks_by(slates, np.zeros(slates.candidates.shape)))
