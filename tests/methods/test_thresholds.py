import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dcase_asd.detection.thresholds import ThresholdRule

SHAPES = {
    "gamma": lambda random, n: 20 + 40 * random.gamma(3, size=n),
    "sharp": lambda random, n: random.gamma(0.2, size=n),
    "left-skewed": lambda random, n: 10 - random.exponential(size=n),
    "negative": lambda random, n: random.normal(-500, 3, n),
    "tiny": lambda random, n: 1e-12 * random.lognormal(size=n),
    "two humps": lambda random, n: random.normal(size=n) + 30 * (random.random(n) < 0.05),
}


@pytest.mark.parametrize("rule", ["gamma", "empirical", "conformal"])
@pytest.mark.parametrize("shape", SHAPES)
def test_about_a_tenth_of_new_normal_scores_is_flagged(rule, shape):
    random = np.random.default_rng(0)
    threshold = ThresholdRule(rule=rule).fit(SHAPES[shape](random, 1000))
    assert (SHAPES[shape](random, 50_000) > threshold.value).mean() == pytest.approx(0.1, abs=0.03)


def test_gamma_scores_get_the_gamma_quantile():
    threshold = ThresholdRule(rule="gamma").fit(SHAPES["gamma"](np.random.default_rng(0), 2000))
    assert threshold.rule == "gamma"
    assert threshold.value == pytest.approx(stats.gamma(3, 20, 40).ppf(0.9), rel=0.03)


def test_a_gamma_that_does_not_describe_the_scores_never_sets_the_threshold():
    scores = SHAPES["left-skewed"](np.random.default_rng(0), 1000)
    threshold = ThresholdRule(rule="gamma").fit(scores)
    assert (threshold.rule, threshold.value) == ("empirical", np.quantile(scores, 0.9))
    assert "no gamma distribution" in threshold.remark


@given(st.integers(10, 60), st.sampled_from([0.5, 0.8, 0.9]))
def test_the_conformal_rule_keeps_its_false_alarm_rate_exactly(count, quantile):
    """Each of the scores in turn is the new clip, which is all that exchangeability promises."""
    scores, rule = np.arange(count, dtype=float), ThresholdRule(quantile=quantile)
    alarms = sum(score > rule.fit(np.delete(scores, number)).value for number, score in enumerate(scores))
    assert (1 - quantile) * count - 1 < alarms + 1e-9 <= (1 - quantile) * count + 2e-9


def test_too_few_scores_state_the_rate_that_they_allow():
    threshold = ThresholdRule().fit([1, 2, 3, 4])
    assert threshold.value == 4
    assert "expect 20% false alarms" in threshold.remark


def test_scores_without_spread_are_noticed():
    assert "cannot tell sounds apart" in ThresholdRule(rule="gamma").fit(np.full(100, 7.0)).remark


@pytest.mark.parametrize("count", [2, 5, 10, 40])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_target_domain_keeps_the_rate_however_few_its_scores(shape, count):
    random, rates = np.random.default_rng(0), []
    source, unseen = SHAPES[shape](random, 100), SHAPES[shape](random, 2000)
    shift = 5 * source.std()
    for _ in range(200):
        threshold = ThresholdRule().fit_domains(list(source), list(SHAPES[shape](random, count) + shift))
        rates.append((unseen + shift > threshold.of_domain("target").value).mean())
    assert np.mean(rates) < 0.115
    assert threshold.of_domain("source").value == ThresholdRule().fit(source).value
