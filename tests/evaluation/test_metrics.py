import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from dcase_asd.challenge.editions import Group
from dcase_asd.challenge.ground_truth import Label
from dcase_asd.challenge.metrics import auc, decision_metrics, harmonic_mean, partial_auc
from dcase_asd.evaluation.bootstrap import resampled_terms
from dcase_asd.evaluation.official import labelled_scores, section_result


def random_cases(count):
    """Classes of one clip upwards, and scores from all tied to all distinct."""
    random = np.random.default_rng(0)
    for _ in range(count):
        normal, anomalous = random.choice([1, 2, 3, 10, 20, 57], size=2)
        labels = random.permutation(np.arange(normal + anomalous) >= normal)
        levels = random.choice([1, 2, 5, 10**9])
        yield labels, (random.integers(levels, size=len(labels)) + labels * random.integers(2) - 1.0), random


def clips_from(labels, domains, scores):
    names = [f"{index:03d}" for index in range(len(labels))]
    truth = {name: Label(bool(label), domain) for name, label, domain in zip(names, labels, domains, strict=True)}
    return labelled_scores(Group("fan", 0), truth, dict(zip(names, scores, strict=True)), None)


def test_areas_equal_scikit_learns_with_ties_and_tiny_classes():
    for labels, scores, _ in random_cases(200):
        assert auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores), abs=1e-12)
        assert partial_auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores, max_fpr=0.1), abs=1e-12)


def test_decision_metrics_equal_scikit_learns_even_without_alarms():
    for labels, scores, _ in random_cases(60):
        expected = precision_recall_fscore_support(labels, scores > 0, average="binary", zero_division=0)[:3]
        assert decision_metrics(labels, scores > 0) == pytest.approx(expected, abs=1e-12)


def test_a_zero_gives_a_harmonic_mean_of_about_epsilon():
    assert harmonic_mean([0.0, 0.5]) == pytest.approx(2 * np.finfo(float).eps, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("labels", "scores", "cause"), [([0, 0], [1, 2], "both normal and anomalous"), ([0, 1], [1, np.nan], "finite")]
)
def test_an_undefined_area_is_refused(labels, scores, cause):
    with pytest.raises(ValueError, match=cause):
        auc(labels, scores)


def test_source_auc_counts_the_anomalies_of_both_domains_only_where_a_file_holds_both():
    labels, domains, scores = [0, 0, 1, 0, 1], ["source"] * 3 + ["target"] * 2, [0.1, 0.2, 0.9, 0.0, 0.15]
    assert section_result(clips_from(labels, domains, scores)).domains[0][:2] == ("source", 0.75)
    assert section_result(clips_from(labels[:3], domains[:3], scores[:3])).domains[0][:2] == ("source", 1.0)


def test_a_resample_scores_as_its_clips_would_if_they_were_written_out():
    for labels, scores, random in random_cases(100):
        domains = random.choice(["source", "target"], size=len(labels))
        strata = [np.flatnonzero((labels == a) & (domains == d)) for a in (0, 1) for d in ("source", "target")]
        draws = [np.concatenate([random.choice(members, len(members)) for members in strata]) for _ in range(3)]
        weights = np.column_stack([np.bincount(drawn, minlength=len(labels)) for drawn in draws]).astype(float)
        terms = resampled_terms(clips_from(labels, domains, scores), weights)
        for drawn, own_terms in zip(draws, terms.T, strict=True):
            written_out = section_result(clips_from(labels[drawn], domains[drawn], scores[drawn]))
            assert own_terms == pytest.approx(
                [*(cell.auc for cell in written_out.domains), written_out.pauc], abs=1e-12
            )
