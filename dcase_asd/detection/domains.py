"""Telling a clip's domain from its own sound, where its name does not tell it."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from dcase_asd.support.yaml_files import Schema

_SHRINKAGE = 0.5
# Between the source's mean (0) and the target's (1). A target clip that is taken for a source clip is nearly always a
# false alarm, so the border lies nearer to the source.
_BORDER = 0.4


class DomainClassifier(Schema):
    """A linear discriminant. Both domains weigh the same, however few clips the target has."""

    weights: tuple[float, ...]
    border: float

    @classmethod
    def fit(cls, vectors: NDArray[np.floating], is_target: NDArray[np.bool_]) -> Self | None:
        """None unless there are clips of both domains. `vectors` is shaped (clips, size)."""
        if is_target.all() or not is_target.any():
            return None
        means = np.array([vectors[chosen].mean(axis=0, dtype=np.float64) for chosen in (~is_target, is_target)])
        residuals = vectors - means[is_target.astype(int)]
        spread = residuals.std(axis=0) + 1e-6 * (vectors.std() or 1)
        correlation = (residuals / spread).T @ (residuals / spread) / len(vectors)
        shrunk = (1 - _SHRINKAGE) * correlation + _SHRINKAGE * np.eye(len(correlation))
        weights = np.linalg.solve(shrunk, (means[1] - means[0]) / spread) / spread
        source, target = means @ weights
        return cls(weights=tuple(weights.tolist()), border=source + _BORDER * (target - source))

    def is_target(self, vector: NDArray[np.floating]) -> bool:
        return bool(vector @ np.array(self.weights) > self.border)
