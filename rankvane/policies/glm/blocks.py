"""Gaussian evidence about blocks of weights. Each block has a full covariance, and blocks are independent."""

from dataclasses import dataclass

import numpy as np

from rankvane.arrays import Flags, Floats
from rankvane.policies.glm.model import DEVIATIONS


@dataclass
class Blocks:
    """What the data alone say, in natural parameters.

    The prior is added on use. So it can be learned, decay is a multiplication, and no evidence is zeros.
    """

    precision: Floats
    """(blocks, width, width)"""
    shift: Floats
    """(blocks, width): precision times mean."""

    @classmethod
    def empty(cls, count: int, width: int) -> "Blocks":
        return cls(np.zeros((count, width, width)), np.zeros((count, width)))

    def resized(self, count: int, width: int) -> "Blocks":
        grown = Blocks.empty(count, width)
        had, old_width = self.shift.shape
        grown.precision[:had, :old_width, :old_width] = self.precision
        grown.shift[:had, :old_width] = self.shift
        return grown

    def fade(self, kept: Floats | float, void: Flags) -> None:
        """Keep a share of each block's evidence, and none about the weights marked `void`."""
        live = np.broadcast_to(~void, self.shift.shape)
        self.shift *= np.reshape(kept, (-1, 1)) * live
        self.precision *= np.reshape(kept, (-1, 1, 1)) * (live[:, :, None] & live[:, None, :])

    def covariance(self, variances: Floats, curvature: Floats | float = 0) -> Floats:
        return np.linalg.inv(self.precision + curvature + np.diag(1 / variances))

    def pull(self, variances: Floats, means: Floats) -> Floats:
        """Return the gradient of the log posterior at `means`."""
        return self.shift - times(self.precision, means) - means / variances

    def absorb(self, variances: Floats, curvature: Floats, means: Floats) -> None:
        """Add a batch's curvature, and move the posterior's mean to `means`."""
        self.precision += curvature
        self.shift = times(self.precision, means) + means / variances


def times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]


def with_deviations(means: Floats, covariance: Floats, rng: np.random.Generator) -> Floats:
    """Return weights as `Glm` holds them: each mean, then a few deviations drawn from the posterior."""
    deviations = np.linalg.cholesky(covariance) @ rng.standard_normal((*means.shape, DEVIATIONS))
    return np.concatenate([means[..., None], deviations], axis=-1).astype(np.float32)
