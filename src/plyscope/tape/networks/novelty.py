"""The detector of tapes that belong to no known class.

The descriptors are trained to discard whatever does not separate the known classes, so those of a new tape
can overlap them. The detector therefore works on the invariant features.
"""

from dataclasses import dataclass

import numpy as np

from plyscope.tape.preprocessing.features import TEXTURE_FEATURE_INDICES
from plyscope.tape.types import FloatArray

NOVELTY_THRESHOLD = 1.0  # a calibrated distance above this makes the class unknown


@dataclass(frozen=True)
class NoveltyDetector:
    """One Gaussian per class, over the texture features.

    Attributes
    ----------
    means
        Shape (classes, texture features).
    whitening_matrices
        Shape (classes, texture features, texture features). Each matrix W satisfies W Wᵀ = Σ⁻¹, up to the
        scale factor of the calibration.
    """

    means: FloatArray
    whitening_matrices: FloatArray

    def compute_distances(self, features: FloatArray) -> FloatArray:
        """Compute the Mahalanobis distance of each window to each class.

        Parameters
        ----------
        features
            All invariant features, of shape (windows, features).

        Returns
        -------
        ndarray
            Shape (windows, classes).
        """
        offsets = features[:, TEXTURE_FEATURE_INDICES] - self.means[:, None]
        return np.asarray(np.sqrt(np.square(offsets @ self.whitening_matrices).sum(axis=2)).T)
