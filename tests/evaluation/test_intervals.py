import numpy as np
import pytest

from dcase_asd.evaluation.leads import Sample, corrected, lead
from dcase_asd.evaluation.records import Interval, Lead
from tests.evaluation.simulation import clear_leads, coverage, leaderboard


@pytest.mark.parametrize(("files", "clips", "widest"), [(1, 4, 0.7), (4, 5, 0.45), (1, 50, 0.25)])
def test_the_intervals_hold_the_truth_about_as_often_as_they_promise(files, clips, widest):
    found = coverage(files, clips, skill=1.2, trials=100)
    assert min(found.score, found.lead) >= 0.88
    assert found.width < widest


def test_an_interval_from_few_clips_does_not_start_at_zero():
    [system] = leaderboard(
        {"weak": [[1, 4, 5, 2, 3, 6]] * 12}
    ).systems  # one fault in three outscores every normal clip
    assert 0.2 < system.interval.low < system.official_score < system.interval.high


def test_six_clips_in_perfect_order_prove_neither_a_perfect_score_nor_a_lead():
    perfect, _ = leaderboard({"perfect": [[1, 2, 3, 4, 5, 6]], "one swap": [[1, 2, 4, 3, 5, 6]]}).systems
    assert 0.3 < perfect.interval.low < 0.8
    assert not perfect.lead.significant


def test_a_score_of_zero_is_explained():
    board = leaderboard({"reversed": [[1, 2, 3, 4], [4, 3, 2, 1]]})
    assert "reversed has an AUC of 0 in fan section 01, which makes the harmonic mean 0." in board.notes


def test_a_lead_is_not_clear_if_its_lower_end_is_shown_as_zero():
    assert [Lead("next", 0.1, Interval(low, 0.2)).significant for low in (4e-30, 0.0004, 0.001)] == [False, False, True]


@pytest.mark.parametrize("luck", [0, 0.3])
def test_equal_systems_are_seldom_called_different_however_much_their_seeds_differ(luck):
    assert max(clear_leads(100, systems=4, luck=luck, files=1)) <= 0.1  # a true 5 % exceeds that once in a hundred


def test_a_real_lead_is_found():
    assert clear_leads(20, systems=2, luck=0.05, gain=0.5)[1] >= 0.9


def test_p_values_are_corrected_by_holms_method():
    leads = {name: Lead("base", 0.1, Interval(0.01, 0.2), p) for name, p in {"a": 0.04, "b": 0.01, "c": 0.03}.items()}
    found = {name: (lead.corrected_p_value, lead.significant) for name, lead in corrected(leads).items()}
    assert found == {"b": (pytest.approx(0.03), True), "c": (0.06, False), "a": (0.06, False)}


def test_with_no_doubt_from_the_clips_a_lead_is_welchs_test_on_the_seeds():
    from scipy import stats

    ours, theirs = [0.70, 0.73, 0.71], [0.66, 0.70, 0.62, 0.65]
    found = lead(*([Sample(scores, np.array(scores)[:, None].repeat(9, 1))] for scores in (ours, theirs)), "base")
    expected = stats.ttest_ind(ours, theirs, equal_var=False)
    assert (found.p_value, *found.interval) == pytest.approx((expected.pvalue, *expected.confidence_interval()))
