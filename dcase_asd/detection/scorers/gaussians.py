"""Scores from Gaussian models of the embeddings."""

import warnings
from typing import ClassVar

import numpy as np
from pydantic import Field

from dcase_asd.challenge.editions import DOMAINS
from dcase_asd.detection.scorers.base import Bank, Scorer, Scores
from dcase_asd.features.base import Embeddings
from dcase_asd.networks.specs import State
from dcase_asd.support.errors import UserError

_MAX_SIZE = 2048


class SelectiveMahalanobis(Scorer):
    """The official baseline's score as its code computes it (Harada et al., 2023).

    That code averages every entry of R P R^T, R being a clip's residual frames and P a domain's precision matrix.
    This equals m P m^T for the mean residual m, which takes linear time.
    """

    needs_bank: ClassVar[bool] = False

    kind: str = "selective-mahalanobis"

    def fit(self, bank: Bank) -> State:
        if "source_covariance" not in bank.network:
            raise UserError("The scorer selective-mahalanobis needs a network of kind dense-autoencoder.")
        covariances = np.stack([bank.network[f"{domain}_covariance"] for domain in DOMAINS]).astype(np.float64)
        return {"precisions": np.linalg.pinv(covariances, hermitian=True)}

    def score(self, state: State, embeddings: Embeddings) -> Scores:
        residuals = embeddings[:, 0].astype(np.float64)
        return (residuals @ state["precisions"] * residuals).sum(axis=2).min(axis=0)

    def describe(self) -> str:
        return "selective Mahalanobis distance"

    def domain_method(self) -> str:
        return "a residual covariance per domain"


class GaussianMixture(Scorer):
    """The negative log density under the best-fitting component, whatever its weight (Guan et al., 2023).

    Each band of the embedding has its own mixture, and their scores are added.
    """

    kind: str = "gmm"
    components: int = Field(2, ge=1, le=256)
    loading: float = Field(1e-6, gt=0)  # added to each covariance's diagonal
    # Pull each covariance towards its mean variance, the more the fewer clips it rests on. Without it, a component
    # with fewer clips than dimensions is singular, and scores only the distance to their subspace.
    shrink: bool = True

    def fit(self, bank: Bank) -> State:
        if bank.embeddings.shape[2] > _MAX_SIZE:
            raise UserError(f"The scorer gmm takes embeddings of up to {_MAX_SIZE} values a band. Use scorer.kind=knn.")
        fitted = [self._fit_band(band, bank.seed) for band in bank.embeddings.astype(np.float64).transpose(1, 0, 2)]
        return {name: np.stack([band[name] for band in fitted]) for name in ("means", "whitening", "log_scales")}

    def _fit_band(self, points: Embeddings, seed: int) -> State:
        from sklearn import covariance, mixture

        # A component needs a few clips to have any spread.
        count = max(1, min(self.components, len(points) // 10))
        with warnings.catch_warnings(action="ignore"):
            if count == 1:
                means, clusters = points.mean(axis=0, keepdims=True), np.zeros(len(points), int)
                covariances = np.cov(points.T, bias=True).reshape(1, points.shape[1], -1)
                covariances += self.loading * np.eye(points.shape[1])
            else:
                model = mixture.GaussianMixture(count, reg_covar=self.loading, random_state=seed)
                clusters = model.fit_predict(points)
                means, covariances = model.means_, model.covariances_
            for component in range(count if self.shrink else 0):
                members = points[clusters == component]
                # A lone clip has no spread of its own, and borrows that of all the clips.
                spread = covariance.oas(members if len(members) > 2 else points)[0]
                covariances[component] = spread + self.loading * np.eye(len(spread))
        whitening = np.linalg.inv(np.linalg.cholesky(covariances)).transpose(0, 2, 1)  # (components, size, size)
        log_scales = points.shape[1] / 2 * np.log(2 * np.pi) - np.log(whitening.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return {"means": means, "whitening": whitening, "log_scales": log_scales}

    def score(self, state: State, embeddings: Embeddings) -> Scores:
        offsets = (
            embeddings.transpose(1, 0, 2)[:, None] - state["means"][:, :, None]
        )  # (bands, components, clips, size)
        energies = np.square(offsets @ state["whitening"]).sum(axis=3) / 2 + state["log_scales"][:, :, None]
        return energies.min(axis=1).sum(axis=0)

    def describe(self) -> str:
        return "Gaussian mixture model"
