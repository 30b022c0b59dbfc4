"""Scores from the distance to the nearest normal clip."""

import warnings
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from dcase_asd.scoring.base import Bank, Embeddings, Scorer, Scores, State

Points = NDArray[np.float64]  # (bands, points, size)
Values = NDArray[np.float32]

_FEWEST_FOR_SMOTE = 3
_LEAST_DISTANCE = 1e-6
# Distances are computed in blocks, so that memory grows only linearly with the bank.
_ROWS_PER_BLOCK, _QUERIES_PER_BLOCK = 256, 32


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
    # ratio: pull each density towards the median by the neighbours' share of the bank, in which it is not local at all
    density_shrinkage: bool = False

    def fit(self, bank: Bank) -> State:
        points = self._points(self._references(bank))
        # Distances ignore the origin, and about their centre the references lose nothing to float32.
        centre = points.mean(axis=1, keepdims=True)
        references = (points - centre).astype(np.float32)
        norms = np.square(references).sum(axis=2)
        scale, shift = np.ones_like(norms), np.zeros_like(norms)
        if self.density != "none" and points.shape[1] > 1:
            nearest, distance, density = self._neighbourhoods(references, norms)
            if self.density == "ratio":
                typical = np.maximum(np.median(density, axis=1, keepdims=True), _LEAST_DISTANCE)
                strength = 1 - min(1, self.density_neighbours / points.shape[1]) if self.density_shrinkage else 1
                # Duplicate clips have no distance between them, and would make every other clip look remote.
                scale = 1 / (typical * np.maximum(density / typical, 0.1) ** strength)
            elif self.density == "difference":
                shift = density
            else:
                shift = _slope(np.take_along_axis(density, nearest, axis=1), distance) * density
        return {"centre": centre, "references": references, "norms": norms, "scale": scale, "shift": shift}

    def score(self, state: State, embeddings: Embeddings) -> Scores:
        blocks = np.array_split(embeddings, -(-len(embeddings) // _QUERIES_PER_BLOCK))
        nearest = np.concatenate([self.band_distances(state, block).min(axis=2) for block in blocks], axis=1)
        return nearest.mean(axis=0, dtype=np.float64)

    def band_distances(self, state: State, embeddings: Embeddings) -> Values:
        """Shaped (bands, clips, references)."""
        queries = (self._points(embeddings) - state["centre"]).astype(np.float32)
        squared = (-2 * queries) @ state["references"].transpose(0, 2, 1) + state["norms"][:, None]
        distances = self._from_squared(squared + np.square(queries).sum(axis=2, keepdims=True))
        return distances * state["scale"][:, None] - state["shift"][:, None]

    def describe(self) -> str:
        density = "" if self.density == "none" else f" with local density ({self.density})"
        return f"{'per-band ' if self.per_band else ''}{self.distance} nearest neighbour{density}"

    def domain_method(self) -> str | None:
        methods = {"kmeans": "k-means of the source domain beside all target clips", "smote": "SMOTE"}
        return methods.get(self.references, None if self.density == "none" else "local density normalisation")

    def _points(self, embeddings: Embeddings) -> Points:
        points = embeddings.astype(np.float64)
        points = points.transpose(1, 0, 2) if self.per_band else points.reshape(1, len(points), -1)
        if self.distance == "cosine":
            points = points / np.maximum(np.linalg.norm(points, axis=2, keepdims=True), 1e-12)
        return np.ascontiguousarray(points)

    def _from_squared(self, squared: Values) -> Values:
        squared = np.maximum(squared, 0)
        return squared / np.float32(4) if self.distance == "cosine" else np.sqrt(squared)

    def _neighbourhoods(self, references: Values, norms: Values) -> tuple[NDArray[np.intp], Values, Values]:
        """Each reference's nearest other, the distance to it, and the mean distance to several; (bands, references)."""
        count = min(self.density_neighbours, norms.shape[1] - 1)
        nearest, squared = np.empty(norms.shape, np.intp), np.empty((*norms.shape, count), np.float32)
        for band, points in enumerate(references):
            points = points[:, points.any(axis=0)]  # bands of unequal size come filled up with zeros
            for first in range(0, len(points), _ROWS_PER_BLOCK):
                rows = slice(first, first + _ROWS_PER_BLOCK)
                block = (-2 * points[rows]) @ points.T  # squared distances, but for each row's own norm
                block += norms[band]
                np.fill_diagonal(block[:, rows], np.inf)
                nearest[band, rows] = block.argmin(axis=1)
                block.partition(count - 1)
                squared[band, rows] = block[:, :count] + norms[band, rows, None]
        distances = self._from_squared(squared)
        return nearest, distances.min(axis=2), distances.mean(axis=2)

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


def _slope(cause: Values, effect: Values) -> Values:
    """Per band, the multiple of `cause` whose removal leaves `effect` the least variance (Matsumoto et al., 2025)."""
    centred = cause - cause.mean(axis=1, keepdims=True)
    variance = np.square(centred).mean(axis=1, keepdims=True)
    covariance = (centred * effect).mean(axis=1, keepdims=True)
    varies = variance > 1e-10 * np.square(cause).mean(axis=1, keepdims=True)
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
