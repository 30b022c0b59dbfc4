"""From the scores of held-out normal clips to a threshold, and from that to each clip's decision."""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from dcase_asd.challenge.editions import Domain, Section
from dcase_asd.detection.table import HeldOutScore, Row, normal_scores, scores_of_section
from dcase_asd.support.components import Settings
from dcase_asd.support.yaml_files import Schema

Rule = Literal["gamma", "empirical", "conformal"]

NO_SPREAD = "all held-out clips have the same score, so this model cannot tell sounds apart"

_FEWEST_FOR_GAMMA = 20
_SIGNIFICANCE = 0.05
_ENOUGH_FOR_A_TARGET_DOMAIN = 5


class Threshold(Schema):
    value: float  # a larger score is an anomaly
    rule: (
        Rule | Literal["student-t", "test-median", "given"]
    )  # the rule that set it, which is not the chosen one if that could not be used
    quantile: float  # the share of normal clips meant to stay below it
    clips: int  # how many held-out scores it rests on
    remark: str = ""
    target: "Threshold | None" = None  # if the target domain has its own; this one is then the source domain's

    def of_domain(self, domain: Domain | None) -> "Threshold":
        return self.target if self.target and domain == "target" else self


class Calibration(Schema):
    """The threshold of one section."""

    machine: str
    section: int
    threshold: Threshold


class ThresholdRule(Settings):
    unkeyed_values: ClassVar[dict[str, Any]] = {"per_domain": False}

    rule: Rule = "conformal"
    quantile: float = Field(0.9, gt=0, lt=1)  # one minus the false-alarm rate
    per_domain: bool = True  # false gives one threshold for both domains, as the reports and the baselines do
    value: float | None = Field(None, allow_inf_nan=False)  # the threshold itself, for every section and domain

    def fit_domains(self, source_scores: Sequence[float], target_scores: Sequence[float]) -> Threshold:
        source = self.fit(source_scores)
        if not target_scores:
            return source
        if self._rank(len(target_scores)) <= len(target_scores):
            is_few = len(target_scores) < _FEWEST_FOR_GAMMA  # the sample quantile of so few scores is too low
            target = (self.model_copy(update={"rule": "conformal"}) if is_few else self).fit(target_scores)
        else:
            target = self._from_few(np.array(target_scores), np.array(source_scores), source.value)
        return source.model_copy(update={"target": target})

    def fit(self, held_out_scores: Sequence[float]) -> Threshold:
        scores = np.sort(np.asarray(held_out_scores, dtype=np.float64))
        rank = self._rank(len(scores))
        rule, remark = self.rule, ""
        if len(scores) > 2 and scores[0] == scores[-1]:
            rule, value, remark = "empirical", scores[0], NO_SPREAD
        elif rank > len(scores):
            rule, value = "conformal", scores[-1]
            remark = (
                f"{len(scores)} held-out clip(s) are too few for {100 * (1 - self.quantile):.3g}% false alarms, "
                f"so the threshold is their highest score; expect {100 / rank:.2g}% false alarms"
            )
        elif rule == "conformal":
            value = scores[rank - 1]
        elif rule == "gamma" and (fitted := _gamma_quantile(scores, self.quantile)) is not None:
            value = fitted
        else:
            remark = "no gamma distribution could be trusted to describe the scores" if rule == "gamma" else ""
            rule, value = "empirical", np.quantile(scores, self.quantile)
        return Threshold(value=float(value), rule=rule, quantile=self.quantile, clips=len(scores), remark=remark)

    def _rank(self, count: int) -> int:
        """A new normal clip exceeds the k-th smallest of n scores with probability at most 1 - k / (n + 1)."""
        return math.ceil(round(self.quantile * (count + 1), 9))

    def _from_few(self, target: NDArray[np.float64], source: NDArray[np.float64], floor: float) -> Threshold:
        """Student's prediction limit, which reaches beyond the highest of a few scores.

        It assumes normal scores. Real ones have longer tails, so it aims at half the false-alarm rate.
        """
        from scipy.special import stdtrit

        spread = max(target.std(ddof=1) if len(target) > 1 else 0.0, source.std())
        factor = stdtrit(max(len(target) - 1, 2), (1 + self.quantile) / 2) * math.sqrt(1 + 1 / len(target))
        value = max(target.mean() + factor * spread, target.max(), floor)
        remark = "too few held-out clips of the target domain, so it is a cautious estimate from their mean and spread"
        return Threshold(value=value, rule="student-t", quantile=self.quantile, clips=len(target), remark=remark)


def _gamma_quantile(scores: NDArray[np.float64], quantile: float) -> float | None:
    """The quantile of a three-parameter gamma fit, or None if the fit misses the scores' shape or their tail."""
    if len(scores) < _FEWEST_FOR_GAMMA:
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


def calibrate(
    rule: ThresholdRule, held_out: Sequence[HeldOutScore], sections: Iterable[Section]
) -> tuple[Calibration, ...]:
    source = [clip for clip in held_out if clip.domain != "target"]
    target = [clip for clip in held_out if clip.domain == "target"]

    def threshold(section: Section) -> Threshold:
        if rule.value is not None:
            scores = normal_scores(held_out, section)
            below = float(np.mean(np.array(scores) <= rule.value).round(3))
            return Threshold(value=rule.value, rule="given", quantile=below, clips=len(scores))
        source_scores = scores_of_section(source, section)
        if rule.per_domain and source_scores:
            return rule.fit_domains(source_scores, scores_of_section(target, section, _ENOUGH_FOR_A_TARGET_DOMAIN))
        return rule.fit(normal_scores(held_out, section))

    return tuple(Calibration(machine=one.machine, section=one.number, threshold=threshold(one)) for one in sections)


class Decision(NamedTuple):
    anomalous: bool | None  # None where no verdict is given
    threshold: float
    domain: Domain | None  # whose threshold that is, if each domain has its own
    cause: str | None  # why the score says nothing about a fault
    score: float


def decide(row: Row, threshold: Threshold, *, every_clip: bool = False) -> Decision:
    """:param every_clip: decide even where the score says nothing, as a submission must."""
    own = threshold.of_domain(row.domain)
    cause = row.no_verdict or (NO_SPREAD if own.remark == NO_SPREAD else None)
    cause = cause or (None if row.score > own.value else row.unheard)
    anomalous = None if cause and not every_clip else row.score > own.value
    return Decision(anomalous, own.value, (row.domain or "source") if threshold.target else None, cause, row.score)
