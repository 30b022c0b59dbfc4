"""Against the result files that the official evaluators wrote."""

import csv
from pathlib import Path

import pytest

from dcase_asd.commands.evaluate import evaluate
from dcase_asd.evaluation.result_csv import write_result_csvs
from tests.evaluation.official_cases import MACHINES, write_case

WRONG_IN_2022 = ("source harmonic mean", "target harmonic mean")


def rows_of(path):
    with path.open(newline="") as stream:
        return [row for row in csv.reader(stream) if row[:1] != ["official score ci95"]]


def numbers_and_text(row):
    return [float(field) if "." in field or "e-" in field else field for field in row]


def assert_same_figures(board, official_file, folder):
    [written] = write_result_csvs(board, folder)
    for ours, official in zip(rows_of(written), rows_of(official_file), strict=True):
        if not (board.test_set.name == "2022" and ours and ours[0] in WRONG_IN_2022):
            assert numbers_and_text(ours) == pytest.approx(numbers_and_text(official), abs=1e-12)


@pytest.mark.parametrize("year", MACHINES)
def test_every_figure_of_a_small_case_equals_the_official_evaluators(tmp_path, year):
    board = evaluate(write_case(tmp_path, year), year=year, intervals=False)
    assert_same_figures(board, Path(__file__).with_name("official_results") / f"{year}.csv", tmp_path)


@pytest.mark.parametrize("year", ["2020", "2021", "2022", "2024"])
def test_every_figure_of_a_full_size_case_equals_the_official_evaluators(shared, tmp_path, year):
    reference = shared / "reference" / year
    board = evaluate(reference / "system", intervals=False)
    assert (board.test_set.name, board.complete) == (year, True)
    assert_same_figures(board, reference / "expected_result.csv", tmp_path)


def test_the_score_of_2020_is_the_mean_over_machine_types_of_auc_and_pauc(shared):
    reference = shared / "reference" / "2020"
    averages = [row[1:] for row in rows_of(reference / "expected_result.csv") if row[:1] == ["Average"]]
    expected = sum(float(value) for pair in averages for value in pair) / 12
    assert evaluate(reference / "system", intervals=False).systems[0].official_score == pytest.approx(
        expected, abs=1e-12
    )
