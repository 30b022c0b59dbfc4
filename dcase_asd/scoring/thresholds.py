"""From the scores of held-out normal clips to the score above which a clip is called anomalous."""

import math
import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from dcase_asd.yaml_files import Schema

Rule = Literal["gamma", "empirical", "conformal"]

_FEWEST_FOR_GAMMA = 20
_SIGNIFICANCE = 0.05


class Threshold(Schema):
    value: float  # a larger score is an anomaly
    rule: Rule  # the rule that set it, which is not gamma if the fit failed
    quantile: float  # the share of normal clips meant to stay below it
    clips: int  # how many held-out scores it rests on
    remark: str = ""


class ThresholdRule(Schema):
    rule: Rule = "conformal"
    quantile: float = Field(0.9, gt=0, lt=1)  # one minus the false-alarm rate

    def fit(self, held_out_scores: Sequence[float]) -> Threshold:
        scores = np.sort(np.asarray(held_out_scores, dtype=np.float64))
        # A new normal clip exceeds the k-th smallest of n scores with probability at most 1 - k / (n + 1).
        rank = math.ceil(round(self.quantile * (len(scores) + 1), 9))
        rule, remark = self.rule, ""
        if rank > len(scores):
            rule, value = "conformal", scores[-1]
            remark = f"too few held-out clips, so it is their highest score; expect {1 / rank:.0%} false alarms"
        elif rule == "conformal":
            value = scores[rank - 1]
        elif rule == "gamma" and (fitted := _gamma_quantile(scores, self.quantile)) is not None:
            value = fitted
        else:
            remark = "no gamma distribution could be trusted to describe the scores" if rule == "gamma" else ""
            rule, value = "empirical", np.quantile(scores, self.quantile)
        return Threshold(value=float(value), rule=rule, quantile=self.quantile, clips=len(scores), remark=remark)


def _gamma_quantile(scores: NDArray[np.float64], quantile: float) -> float | None:
    """The quantile of a three-parameter gamma fit, or None if the fit misses the scores' shape or their tail."""
    if len(scores) < _FEWEST_FOR_GAMMA or scores[0] == scores[-1]:
        return None
    from scipy import stats

    # SciPy's optimiser starts and stops at absolute sizes, so it is given scores of unit spread.
    centre, spread = scores.mean(), scores.std()
    standard = (scores - centre) / spread
    try:
        with warnings.catch_warnings(action="ignore"):
            fitted = stats.gamma(*stats.gamma.fit(standard))
    except stats.FitError:
        return None
    value = fitted.ppf(quantile)
    fits_shape = stats.kstest(standard, fitted.cdf).pvalue > _SIGNIFICANCE
    fits_tail = abs(np.mean(standard > value) - (1 - quantile)) <= (1 - quantile) / 4
    return float(centre + spread * value) if fits_shape and fits_tail else None
