"""Against the result files that the official evaluators wrote."""

import csv

import pytest

from dcase_asd.evaluation.result_csv import write_result_csvs
from dcase_asd.steps.evaluate import evaluate

WRONG_IN_2022 = ("source harmonic mean", "target harmonic mean")


def rows_of(path):
    with path.open(newline="") as stream:
        return [row for row in csv.reader(stream) if row[:1] != ["official score ci95"]]


def numbers_and_text(row):
    return [float(field) if "." in field or "e-" in field else field for field in row]


@pytest.mark.parametrize("year", ["2020", "2021", "2022", "2024"])
def test_every_figure_equals_the_official_evaluators(shared, tmp_path, year):
    reference = shared / "reference" / year
    board = evaluate(reference / "system", intervals=False)
    assert (board.test_set.name, board.complete) == (year, True)
    [written] = write_result_csvs(board, tmp_path)
    for ours, official in zip(rows_of(written), rows_of(reference / "expected_result.csv"), strict=True):
        if not (year == "2022" and ours and ours[0] in WRONG_IN_2022):
            assert numbers_and_text(ours) == pytest.approx(numbers_and_text(official), abs=1e-12)


def test_the_score_of_2020_is_the_mean_over_machine_types_of_auc_and_pauc(shared):
    reference = shared / "reference" / "2020"
    averages = [row[1:] for row in rows_of(reference / "expected_result.csv") if row[:1] == ["Average"]]
    expected = sum(float(value) for pair in averages for value in pair) / 12
    assert evaluate(reference / "system", intervals=False).systems[0].official_score == pytest.approx(
        expected, abs=1e-12
    )
