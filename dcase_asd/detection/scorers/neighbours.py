"""Scores from the distance to the nearest normal clips."""

import warnings
from collections.abc import Sequence
from itertools import groupby
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from dcase_asd.detection.halving import Cut
from dcase_asd.detection.scorers.base import Bank, Scorer, Scores, Split
from dcase_asd.detection.scorers.nearest_others import Neighbours, Values, nearest_kept, nearest_others
from dcase_asd.features.base import Embeddings
from dcase_asd.networks.specs import State

Points = NDArray[np.float64]  # (bands, points, size)
Density = Literal["none", "ratio", "difference", "variance-minimisation", "domain"]

_LEAST_DISTANCE = 1e-6
_SMALLEST_TILE = 16  # values
_SPARE_NEIGHBOURS = 3  # take the place of those that a fold leaves out
_QUERIES_PER_BLOCK = 32  # so that memory grows only linearly with the bank
_FEWEST_FOR_SMOTE = 3
_FEWEST_IN_A_PART = 16
_SMALL_SHARE = 0.04


class NearestNeighbour(Scorer):
    kind: str = "knn"
    distance: Literal["euclidean", "cosine"] = "cosine"  # cosine: (1 - cos) / 2
    k: int = Field(1, ge=1, le=1024)  # the score is the mean distance to this many references
    per_band: bool = False  # match each band by itself and average the distances (BEAM)
    references: Literal["all", "kmeans", "smote"] = "all"
    centres: int = Field(16, ge=1, le=4096)  # kmeans: for the source clips; every target clip is kept
    smote_ratio: float = Field(0.2, gt=0, le=1)  # smote: target clips are interpolated up to this share of the source's
    # Scaling by the mean distance from each reference to its nearest others (Wilkinghoff et al., 2025).
    # domain: a ratio to the median density of the reference's domain, which puts both domains' scores on one scale.
    density: Density = "none"
    density_neighbours: int = Field(4, ge=1, le=1024)
    # ratio: pull each density towards the median by the neighbours' share of the bank, in which it is not local at all
    density_shrinkage: bool = False
    least_density: float = Field(0.0, ge=0)  # ratio: a band in which the clips hardly differ counts as this wide
    # ratio: as a multiple of the median. A lone odd clip's would be so wide that every fault looks close to it.
    most_density: float | None = Field(None, ge=1)
    # A larger bank is halved into alike clips, again if need be, and a clip is matched within its part.
    largest_bank: int | None = Field(None, ge=64)
    logarithm: bool = False  # of the score. It changes no ranking, but tames a long tail before a fusion

    @model_validator(mode="after")
    def _references_have_domains(self) -> Self:
        if self.density == "domain" and self.references != "all":
            raise ValueError("density: domain needs references: all")
        return self

    def fit(self, bank: Bank) -> State:
        return (
            self._fit_in_parts(bank, ())[0]
            if self.references == "all"
            else self._fit(self._references(bank), bank, ())[0]
        )

    def fit_with_held_out(self, bank: Bank, splits: Sequence[Split]) -> tuple[State, Scores]:
        """The folds share one search for neighbours, unless each has references of its own."""
        if self.references != "all":
            return super().fit_with_held_out(bank, splits)
        return self._fit_in_parts(bank, splits)

    def score(self, state: State, embeddings: Embeddings) -> Scores:
        if "border" in state:
            return np.concatenate([self.score(part_for(state, one), one[None]) for one in embeddings])
        count = min(self.k, int(np.isfinite(state["shift"][0]).sum()))

        def nearest(block: Embeddings) -> Values:
            distances = self.band_distances(state, block)
            if count != 2:
                return distances.min(axis=2) if count == 1 else np.partition(distances, count - 1)[..., :count].mean(2)
            at = distances.argmin(axis=2)[..., None]  # several times faster than a partition
            least = np.take_along_axis(distances, at, axis=2)[..., 0]
            np.put_along_axis(distances, at, np.inf, axis=2)
            return (least + distances.min(axis=2)) / 2

        blocks = np.array_split(embeddings, -(-len(embeddings) // _QUERIES_PER_BLOCK))
        scores = np.concatenate([nearest(block) for block in blocks], axis=1).mean(axis=0, dtype=np.float64)
        return np.log(np.maximum(scores, _LEAST_DISTANCE)) if self.logarithm else scores

    def band_distances(self, state: State, embeddings: Embeddings) -> Values:
        """Shaped (bands, clips, references)."""
        queries = (self._points(embeddings) - state["centre"]).astype(np.float32)
        squared, first = np.empty((*queries.shape[:2], state["norms"].shape[1]), np.float32), 0
        for references in _blocks_of_references(state):
            bands = slice(first, first + len(references))
            np.matmul(-2 * queries[bands, :, : references.shape[2]], references.transpose(0, 2, 1), out=squared[bands])
            first = bands.stop
        squared += state["norms"][:, None]
        squared += np.square(queries).sum(axis=2, keepdims=True)
        distances = self._to_distances(squared)
        distances *= state["scale"][:, None]
        distances -= state["shift"][:, None]
        return distances

    def small_change(self, usual: float) -> float:
        if self.logarithm:
            return _SMALL_SHARE
        return _SMALL_SHARE * (max(usual, 1.0) if self.density == "ratio" else abs(usual))

    def describe(self) -> str:
        density = "" if self.density == "none" else f" with local density ({self.density})"
        return f"{'per-band ' if self.per_band else ''}{self.distance} nearest neighbour{density}"

    def domain_method(self) -> str | None:
        methods = {"kmeans": "k-means of the source domain beside all target clips", "smote": "SMOTE"}
        return methods.get(self.references, None if self.density == "none" else "local density normalisation")

    def _fit_in_parts(self, bank: Bank, splits: Sequence[Split]) -> tuple[State, Scores]:
        if len(bank.embeddings) <= (self.largest_bank or np.inf):
            return self._fit(bank.embeddings, bank, splits)
        points = bank.embeddings.reshape(len(bank.embeddings), -1)
        cut = Cut.of(points)
        is_above = cut.heights(points) > 0
        halves = {"below": np.flatnonzero(~is_above), "above": np.flatnonzero(is_above)}
        kept = [np.ones(len(points), bool), *(~split.left_out for split in splits)]
        if min(own[rows].sum() for own in kept for rows in halves.values()) < _FEWEST_IN_A_PART:
            return self._fit(bank.embeddings, bank, splits)
        state, scores = {"direction": cut.direction, "border": np.array([cut.border])}, np.zeros(len(points))
        for name, rows in halves.items():
            half = bank._replace(embeddings=bank.embeddings[rows], is_target=bank.is_target[rows])
            folds = [Split(one.scored[rows], one.left_out[rows]) for one in splits if one.scored[rows].any()]
            own, scores[rows] = self._fit_in_parts(half, folds)
            state |= {f"{name}/{key}": array for key, array in {**own, "rows": rows}.items()}
        return state, scores

    def _fit(self, references: Embeddings, bank: Bank, splits: Sequence[Split]) -> tuple[State, Scores]:
        state = _centred(self._points(references))
        bands, size = [band for block in _blocks_of_references(state) for band in block], len(references)
        known = None
        if self.density != "none" and size > 1:
            known = nearest_others(bands, min(self.density_neighbours + (_SPARE_NEIGHBOURS if splits else 0), size - 1))

        def without(left_out: NDArray[np.bool_]) -> State:
            scale, shift = np.ones_like(state["norms"]), np.zeros_like(state["norms"])
            if known and (count := min(self.density_neighbours, size - int(left_out.sum()) - 1)):
                scale[:, ~left_out], shift[:, ~left_out] = self._corrections(
                    nearest_kept(bands, known, left_out, count), ~left_out, bank.is_target
                )
            shift[:, left_out] = -np.inf  # which puts them infinitely far away
            return state | {"scale": scale, "shift": shift}

        return without(np.zeros(size, bool)), self._score_folds(bank, splits, without)

    def _corrections(
        self, neighbours: Neighbours, kept: NDArray[np.bool_], is_target: NDArray[np.bool_]
    ) -> tuple[Values | int, Values | int]:
        """The scale and the shift of the distances to each kept reference; (bands, kept references)."""
        distances = self._to_distances(neighbours.squared)
        densities = distances.mean(axis=2)
        density = densities[:, kept]
        if self.density == "difference":
            return 1, density
        if self.density == "variance-minimisation":
            of_nearest = np.take_along_axis(densities, neighbours.numbers[:, kept, 0], axis=1)
            return 1, _slope(of_nearest, distances[:, kept, 0]) * density
        typical = np.maximum(np.median(density, axis=1, keepdims=True), max(self.least_density, _LEAST_DISTANCE))
        if self.density == "domain":
            of_target = np.median(density[:, is_target[kept]], axis=1, keepdims=True) if is_target[kept].any() else 0
            return 1 / np.where(is_target[kept], np.maximum(of_target, typical), typical), 0
        strength = 1 - min(1, self.density_neighbours / density.shape[1]) if self.density_shrinkage else 1
        # Duplicate clips have no distance between them, and would make every other clip look remote.
        return 1 / np.maximum(
            typical * np.clip(density / typical, 0.1, self.most_density) ** strength, self.least_density
        ), 0

    def _bands(self, embeddings: Embeddings) -> Embeddings:
        """Shaped (bands, clips, size)."""
        return embeddings.transpose(1, 0, 2) if self.per_band else embeddings.reshape(1, len(embeddings), -1)

    def _points(self, embeddings: Embeddings) -> Points:
        points = self._bands(embeddings).astype(np.float64, order="C")
        if self.distance == "cosine":
            points /= np.maximum(np.linalg.norm(points, axis=2, keepdims=True), 1e-12)
        return points

    def _to_distances(self, squared: Values) -> Values:
        """In place."""
        np.maximum(squared, 0, out=squared)
        return np.divide(squared, 4, out=squared) if self.distance == "cosine" else np.sqrt(squared, out=squared)

    def _references(self, bank: Bank) -> Embeddings:
        if self.references == "all":
            return bank.embeddings
        flat = self._points(bank.embeddings).transpose(1, 0, 2).reshape(len(bank.embeddings), -1)
        source, target = flat[~bank.is_target], flat[bank.is_target]
        if self.references == "kmeans":
            source = cluster_centres(source, self.centres, bank.seed)
        else:
            target = smote(target, round(self.smote_ratio * len(source)), bank.seed)
        return np.concatenate([source, target]).reshape(-1, *bank.embeddings.shape[1:])


class TiledNeighbour(NearestNeighbour):
    """Matches groups of an embedding's rows, and groups of its columns, each by itself.

    A fault that touches few rows or few columns then stands out, whatever the rows and columns mean.
    """

    kind: str = "tiled-knn"
    distance: Literal["euclidean", "cosine"] = "euclidean"
    per_band: Literal[True] = True
    references: Literal["all"] = "all"
    density: Density = "ratio"
    density_neighbours: int = Field(2, ge=1, le=1024)
    density_shrinkage: bool = True
    row_groups: int = Field(10, ge=1, le=256)
    column_groups: int = Field(8, ge=1, le=256)

    def _bands(self, embeddings: Embeddings) -> Embeddings:
        clips, rows, columns = embeddings.shape
        tiles = np.array_split(embeddings, min(self.row_groups, rows), axis=1)
        tiles += np.array_split(
            embeddings, min(self.column_groups, columns, -(-rows * columns // _SMALLEST_TILE)), axis=2
        )
        bands = np.zeros((len(tiles), clips, max(tile[0].size for tile in tiles)), embeddings.dtype)
        for band, tile in zip(bands, tiles, strict=True):
            band[:, : tile[0].size] = tile.reshape(clips, -1)
        return bands


def part_for(state: State, embedding: Embeddings) -> State:
    """The part of a halved bank that one clip is matched with. Its `rows` are its references' places in the bank."""
    rows = None
    while "border" in state:
        side = "above/" if Cut(state["direction"], state["border"][0]).heights(embedding.ravel()) > 0 else "below/"
        state = {name.removeprefix(side): array for name, array in state.items() if name.startswith(side)}
        rows = state["rows"] if rows is None else rows[state["rows"]]
    return {**state, "rows": np.arange(state["norms"].shape[1]) if rows is None else rows}


def _centred(points: Points) -> dict[str, NDArray[Any]]:
    """Distances ignore the origin, and about their centre the references lose nothing to float32."""
    centre = points.mean(axis=1, keepdims=True)
    references = (points - centre).astype(np.float32)
    state = {"centre": centre, "norms": np.square(references).sum(axis=2)}
    # Bands of unequal size come filled up with zeros, which need be neither stored nor multiplied.
    widths = [1 + int(np.flatnonzero(band.any(axis=0)).max(initial=0)) for band in references]
    for width, run in groupby(range(len(widths)), widths.__getitem__):
        bands = list(run)
        state[f"references{bands[0]:05d}"] = np.ascontiguousarray(references[bands, :, :width])
    return state


def _blocks_of_references(state: State) -> list[Values]:
    """Consecutive bands of one size, each block shaped (bands, references, size)."""
    return [state[name] for name in sorted(state) if name.startswith("references")]


def _slope(cause: Values, effect: Values) -> Values:
    """Per band, the multiple of `cause` whose removal leaves `effect` the least variance (Matsumoto et al., 2025)."""
    centred = cause - cause.mean(axis=1, keepdims=True)
    variance = np.square(centred).mean(axis=1, keepdims=True)
    covariance = (centred * effect).mean(axis=1, keepdims=True)
    varies = variance > 1e-10 * np.square(cause).mean(axis=1, keepdims=True)
    return np.divide(covariance, variance, out=np.zeros_like(variance), where=varies)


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
