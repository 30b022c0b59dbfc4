"""MemMixup (Saengthong and Shinozaki, 2024): each target clip, moved a little towards each source clip, joins the bank.

dcase-asd run --recipe beats-knn --set scorer.kind=memmixup --plugin examples/memmixup.py --year 2023
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import dcase_asd as asd

Array = NDArray[Any]


class MemMixup(asd.Scorer):
    """The Euclidean distance to the nearest clip or mix. The mixes are not stored, only their squared lengths."""

    kind: str = "memmixup"
    target_share: float = 0.9

    def fit(self, bank: asd.Bank) -> Mapping[str, Array]:
        clips = bank.embeddings.reshape(len(bank.embeddings), -1).astype(np.float64)
        target, source = self.target_share * clips[bank.is_target], (1 - self.target_share) * clips[~bank.is_target]
        of_mixes = np.square(target).sum(axis=1)[:, None] + 2 * target @ source.T + np.square(source).sum(axis=1)
        of_clips = np.square(clips).sum(axis=1)
        return {"clips": clips, "is_target": bank.is_target, "of_clips": of_clips, "of_mixes": of_mixes}

    def score(self, state: Mapping[str, Array], embeddings: Array) -> Array:
        queries = embeddings.reshape(len(embeddings), -1).astype(np.float64)
        products, is_target = queries @ state["clips"].T, state["is_target"]
        with_target, with_source = products[:, is_target, None], products[:, None, ~is_target]
        with_mixes = (
            self.target_share * with_target + (1 - self.target_share) * with_source
        )  # (queries, target, source)
        to_clips = (state["of_clips"] - 2 * products).min(axis=1)
        to_mixes = (state["of_mixes"] - 2 * with_mixes).min(axis=(1, 2), initial=np.inf)
        return np.sqrt((np.square(queries).sum(axis=1) + np.minimum(to_clips, to_mixes)).clip(0))

    def domain_method(self) -> str:
        return "MemMixup"
