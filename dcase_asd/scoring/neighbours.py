"""Scores from the distance to the nearest normal clip."""

import warnings
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from dcase_asd.scoring.base import Bank, Embeddings, Scorer, Scores, State

Points = NDArray[np.float64]  # (bands, points, size)

_FEWEST_FOR_SMOTE = 3
_ROWS_PER_BLOCK = 512  # of the distances between references, so that memory grows only linearly with the bank


class NearestNeighbour(Scorer):
    kind: str = "knn"
    distance: Literal["euclidean", "cosine"] = "cosine"  # cosine: (1 - cos) / 2
    per_band: bool = False  # match each band by itself and average the distances (BEAM)
    references: Literal["all", "kmeans", "smote"] = "all"
    centres: int = Field(16, ge=1, le=4096)  # kmeans: for the source clips; every target clip is kept
    smote_ratio: float = Field(0.2, gt=0, le=1)  # smote: target clips are interpolated up to this share of the source's
    # Scaling by the mean distance from each reference to its nearest others (Wilkinghoff et al., 2025).
    density: Literal["none", "ratio", "difference", "variance-minimisation"] = "none"
    density_neighbours: int = Field(4, ge=1, le=1024)

    def fit(self, bank: Bank) -> State:
        points = self._points(self._references(bank))
        scale, shift = np.ones(points.shape[:2]), np.zeros(points.shape[:2])
        if self.density != "none" and points.shape[1] > 1:
            nearest, distance, density = self._neighbourhoods(points)
            if self.density == "ratio":
                # Duplicate clips have no distance between them, and would make every other clip look remote.
                scale = 1 / np.maximum(density, np.maximum(0.1 * np.median(density, axis=1, keepdims=True), 1e-12))
            elif self.density == "difference":
                shift = density
            else:
                shift = _slope(np.take_along_axis(density, nearest, axis=1), distance) * density
        return {"references": points, "norms": np.square(points).sum(axis=2), "scale": scale, "shift": shift}

    def score(self, state: State, embeddings: Embeddings) -> Scores:
        return self.band_distances(state, embeddings).min(axis=2).mean(axis=0)

    def band_distances(self, state: State, embeddings: Embeddings) -> NDArray[np.float64]:
        """Shaped (bands, clips, references)."""
        distances = self._distances(self._points(embeddings), state["references"], state["norms"])
        return distances * state["scale"][:, None] - state["shift"][:, None]

    def describe(self) -> str:
        density = "" if self.density == "none" else f" with local density ({self.density})"
        return f"{'per-band ' * self.per_band}{self.distance} nearest neighbour{density}"

    def domain_method(self) -> str | None:
        methods = {"kmeans": "k-means of the source domain beside all target clips", "smote": "SMOTE"}
        return methods.get(self.references, None if self.density == "none" else "local density normalisation")

    def _points(self, embeddings: Embeddings) -> Points:
        points = embeddings.astype(np.float64)
        points = points.transpose(1, 0, 2) if self.per_band else points.reshape(1, len(points), -1)
        if self.distance == "cosine":
            points = points / np.maximum(np.linalg.norm(points, axis=2, keepdims=True), 1e-12)
        return np.ascontiguousarray(points)

    def _distances(self, queries: Points, references: Points, norms: NDArray[np.float64]) -> NDArray[np.float64]:
        squared = -2 * queries @ references.transpose(0, 2, 1)
        squared += np.square(queries).sum(axis=2, keepdims=True)
        squared += norms[:, None]
        np.maximum(squared, 0, out=squared)
        return squared / 4 if self.distance == "cosine" else np.sqrt(squared, out=squared)

    def _neighbourhoods(self, points: Points) -> tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.float64]]:
        """Each reference's nearest other, the distance to it, and the mean distance to several; (bands, references)."""
        count = min(self.density_neighbours, points.shape[1] - 1)
        nearest = np.empty(points.shape[:2], np.intp)
        distance, density = np.empty(points.shape[:2]), np.empty(points.shape[:2])
        for band, references in enumerate(points[:, None]):
            norms = np.square(references).sum(axis=2)
            for first in range(0, points.shape[1], _ROWS_PER_BLOCK):
                rows = slice(first, first + _ROWS_PER_BLOCK)
                distances = self._distances(references[:, rows], references, norms)[0]
                np.fill_diagonal(distances[:, rows], np.inf)
                nearest[band, rows] = distances.argmin(axis=1)
                distances.partition(count - 1)
                distance[band, rows] = distances[:, :count].min(axis=1)
                density[band, rows] = distances[:, :count].mean(axis=1)
        return nearest, distance, density

    def _references(self, bank: Bank) -> Embeddings:
        if self.references == "all":
            return bank.embeddings
        flat = self._points(bank.embeddings).transpose(1, 0, 2).reshape(len(bank.embeddings), -1)
        source, target = flat[~bank.is_target], flat[bank.is_target]
        if self.references == "kmeans":
            source = _centres(source, self.centres, bank.seed)
        else:
            target = _smote(target, round(self.smote_ratio * len(source)), bank.seed)
        return np.concatenate([source, target]).reshape(-1, *bank.embeddings.shape[1:])


def _slope(cause: NDArray[np.float64], effect: NDArray[np.float64]) -> NDArray[np.float64]:
    """Per band, the multiple of `cause` whose removal leaves `effect` the least variance (Matsumoto et al., 2025)."""
    centred = cause - cause.mean(axis=1, keepdims=True)
    variance = np.square(centred).mean(axis=1, keepdims=True)
    covariance = (centred * effect).mean(axis=1, keepdims=True)
    varies = variance > 1e-12 * np.square(cause).mean(axis=1, keepdims=True)
    return np.divide(covariance, variance, out=np.zeros_like(variance), where=varies)


def _centres(points: NDArray[np.float64], count: int, seed: int) -> NDArray[np.float64]:
    if len(points) <= count:
        return points
    from sklearn.cluster import KMeans

    with warnings.catch_warnings(action="ignore"):  # duplicates give fewer clusters, which does no harm
        return KMeans(count, random_state=seed).fit(points).cluster_centers_


def _smote(points: NDArray[np.float64], total: int, seed: int) -> NDArray[np.float64]:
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
