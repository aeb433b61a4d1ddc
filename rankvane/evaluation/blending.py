"""Apprenticeship by multiplicative weights (Syed and Schapire 2007): the mixture whose worst metric gains most."""

import numpy as np

from rankvane.arrays import Floats

_ROUNDS = 20_000
_LEAST_SHARE = 0.005


def blend(gains: Floats) -> Floats:
    """Return each policy's share. `gains` has a row a policy and a column a metric, relative to the first row.

    >>> blend(np.array([[0, 0], [0.3, -0.1], [-0.1, 0.3], [-0.5, 0.1]])).round(1).tolist()
    [0.0, 0.5, 0.5, 0.0]
    """
    scaled = gains / (abs(gains).max() or 1)
    # Among replies that do equally well, the one that is better overall wins.
    overall, step = 1e-6 * scaled.sum(axis=1), np.sqrt(2 * np.log(gains.shape[1] + 1) / _ROUNDS)
    replies, earned = np.zeros(len(gains)), np.zeros(gains.shape[1])
    for _ in range(_ROUNDS):
        attention = np.exp(step * (earned.min() - earned))
        best = (scaled @ attention / attention.sum() + overall).argmax()
        replies[best] += 1
        earned += scaled[best]
    # The average reply is near the best mixture, and may be a hair worse than the incumbent on one metric.
    for shares in np.where(replies >= _LEAST_SHARE * _ROUNDS, replies, 0), replies:
        if (shares @ gains).min() >= 0:
            return shares / shares.sum()  # type: ignore[no-any-return]
    harmless = np.where(gains.min(axis=1) >= 0, gains.sum(axis=1), -1)
    return np.eye(len(gains))[harmless.argmax()]  # type: ignore[no-any-return]
