"""A clip's distance as a quantile of each domain's own distances, so that both share a scale (arXiv 2607.04526).

dcase-asd run --recipe beats-knn --set scorer.kind=domain-quantiles --plugin examples/domain_quantiles.py --year 2023
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

import dcase_asd as asd

Array = NDArray[Any]


def unit_vectors(embeddings: Array) -> Array:
    flat = embeddings.reshape(len(embeddings), -1).astype(np.float64)
    return flat / np.linalg.norm(flat, axis=1, keepdims=True).clip(1e-12)


class DomainQuantiles(asd.Scorer):
    kind: str = "domain-quantiles"

    def fit(self, bank: asd.Bank) -> Mapping[str, Array]:
        clips, state = unit_vectors(bank.embeddings), dict[str, Array]()
        domains = [clips[~bank.is_target], clips[bank.is_target]]
        for number, own in enumerate(domains if min(map(len, domains)) > 1 else [clips]):
            distances = 1 - own @ own.T
            np.fill_diagonal(distances, np.inf)
            state |= {f"clips{number}": own, f"usual{number}": np.sort(distances.min(axis=1).clip(1e-12))}
        return state

    def score(self, state: Mapping[str, Array], embeddings: Array) -> Array:
        queries, quantiles, closeness = unit_vectors(embeddings), [], []
        for number in range(len(state) // 2):
            nearest, usual = (1 - queries @ state[f"clips{number}"].T).min(axis=1), state[f"usual{number}"]
            beyond = np.log(nearest.clip(usual[-1]) / usual[-1])  # or all faults would tie at 1
            quantiles.append(np.interp(nearest, usual, np.linspace(0, 1, len(usual))) + beyond)
            closeness.append(-nearest / np.median(usual))
        return (softmax(closeness, axis=0) * quantiles).sum(axis=0)

    def domain_method(self) -> str:
        return "quantiles of each domain"
