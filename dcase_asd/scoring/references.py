"""Other reference points than the training clips themselves, for a bank with few target clips."""

import warnings

import numpy as np
from numpy.typing import NDArray

_FEWEST_FOR_SMOTE = 3


def cluster_centres(points: NDArray[np.float64], count: int, seed: int) -> NDArray[np.float64]:
    if len(points) <= count:
        return points
    from sklearn.cluster import KMeans

    with warnings.catch_warnings(action="ignore"):  # duplicates give fewer clusters, which does no harm
        return KMeans(count, random_state=seed).fit(points).cluster_centers_


def smote(points: NDArray[np.float64], total: int, seed: int) -> NDArray[np.float64]:
    """Add points on the lines from each point to one of its two nearest others, until there are `total`."""
    if not _FEWEST_FOR_SMOTE <= len(points) < total:
        return points
    squared = np.square(points).sum(axis=1) - 2 * points @ points.T  # but for a constant in each row
    np.fill_diagonal(squared, np.inf)
    random = np.random.default_rng(seed)
    origins = random.integers(len(points), size=total - len(points))
    partners = squared.argsort(axis=1)[origins, random.integers(2, size=len(origins))]
    between = points[origins] + random.random((len(origins), 1)) * (points[partners] - points[origins])
    return np.concatenate([points, between])
