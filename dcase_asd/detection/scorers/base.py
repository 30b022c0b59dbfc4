"""What every scorer has in common."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcase_asd.features.base import Embeddings
from dcase_asd.networks.specs import Output, State
from dcase_asd.support.components import Component
from dcase_asd.support.parallel import threaded_map

Scores = NDArray[np.float64]  # (clips,); larger is more anomalous


class Bank(NamedTuple):
    """The normal training clips that a scorer is fitted on."""

    embeddings: Embeddings
    is_target: NDArray[np.bool_]  # (clips,)
    network: State  # the trained network's weights and buffers; empty without one
    seed: int


class Split(NamedTuple):
    """One fold of a bank. Both are shaped (clips,)."""

    scored: NDArray[np.bool_]
    left_out: NDArray[np.bool_]  # the scored clips, and all that are related to them


class Scorer(Component):
    """Test clips reach `score` one at a time, so no scorer can use the statistics of a test set."""

    family: ClassVar[str] = "scorer"
    reads: ClassVar[Output] = "embed"  # the network's method whose mean over a clip's windows is the embedding
    needs_bank: ClassVar[bool] = True  # whether `fit` looks at the training clips' embeddings

    per_section: bool = False  # a bank for each section, in place of one for each machine type

    def fit(self, bank: Bank) -> State:
        """The arrays that `score` needs. They are saved with the model."""
        return {}

    def score(self, state: State, embeddings: Embeddings) -> Scores:
        raise NotImplementedError

    def fit_with_held_out(self, bank: Bank, splits: Sequence[Split]) -> tuple[State, Scores]:
        """Fit on the whole bank, and score each fold with a scorer that is fitted without it. Other clips get 0."""

        def without(left_out: NDArray[np.bool_]) -> State:
            return self.fit(bank._replace(embeddings=bank.embeddings[~left_out], is_target=bank.is_target[~left_out]))

        return self.fit(bank), self._score_folds(bank, splits, without)

    def _score_folds(
        self, bank: Bank, splits: Sequence[Split], without: Callable[[NDArray[np.bool_]], State]
    ) -> Scores:
        def score_fold(split: Split) -> Scores:
            return self.score(without(split.left_out), bank.embeddings[split.scored])

        scores = np.zeros(len(bank.embeddings))
        for split, own in zip(splits, threaded_map(score_fold, splits, chunk=1), strict=True):
            scores[split.scored] = own
        return scores

    def small_change(self, usual: float) -> float:
        """A rise above the usual score that means little, however steady the scores. An event takes several."""
        return 0.0

    def domain_method(self) -> str | None:
        """What it does about the target domain, for meta.yaml."""
        return None


class NetworkScore(Scorer):
    """The network's own score: its reconstruction error, its distance or its cross-entropy."""

    reads: ClassVar[Output] = "score"
    needs_bank: ClassVar[bool] = False

    kind: str = "network"

    def score(self, state: State, embeddings: Embeddings) -> Scores:
        return embeddings[:, 0, 0].astype(np.float64)

    def describe(self) -> str:
        return ""


class LogOdds(NetworkScore):
    """A classifier's log((1 - p) / p), where p is the probability of the clip's own section."""

    reads: ClassVar[Output] = "log_odds"

    kind: str = "log-odds"
