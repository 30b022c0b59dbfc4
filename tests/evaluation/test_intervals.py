import pytest

from dcase_asd.evaluation.records import Interval, Lead
from tests.evaluation.simulation import coverage, leaderboard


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
