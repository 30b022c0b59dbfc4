import re
import shutil
import zipfile
from pathlib import Path

import pytest

from dcase_asd.challenge import locations
from dcase_asd.commands.evaluate import evaluate
from dcase_asd.support.errors import UserError
from dcase_asd.workspace.store import Workspace
from tests.evaluation.made_up import write_evaluator_folders, write_list, write_system

SCANNER = "anomaly_score_Scanner_section_00_test.csv"


def score_of(path, **options):
    return evaluate(path, intervals=False, **options).systems[0].official_score


def edit(path, change):
    path.write_text(change(path.read_text()))


@pytest.fixture
def system():
    return write_system(Path("team/system"), 2024, "eval", machines=["Scanner"])


@pytest.fixture
def truth():
    return write_evaluator_folders(Path("evaluator"), 2024, machines=["Scanner"])


@pytest.mark.parametrize("year", ["2020", "2021", "2022", "2026"])
def test_development_files_tell_their_edition_and_labels_and_make_no_workspace(tmp_path, year):
    board = evaluate(write_system(Path("system"), year, count=8, skill=100), intervals=False)
    assert (board.test_set.name, board.test_set.part) == (year, "dev")
    assert board.systems[0].official_score == pytest.approx(1)
    assert [path.name for path in tmp_path.iterdir()] == ["system"]


def test_editions_that_share_development_names_get_no_published_rows_until_one_is_chosen():
    system = write_system(Path("system"), 2025, count=200)
    unsure, sure = evaluate(system, intervals=False), evaluate(system, year=2025, intervals=False)
    assert (unsure.test_set.name, unsure.published) == ("2023 or 2024 or 2025", ())
    assert sure.published
    assert sure.systems[0].official_score == unsure.systems[0].official_score


def test_a_machine_type_of_two_editions_needs_the_year():
    with pytest.raises(UserError, match=r"2023 or 2026\. Choose one with --year"):
        evaluate(write_system(Path("system"), 2026, "eval", machines=["ToyDrone"]))


def test_systems_of_different_editions_are_not_mixed(system):
    with pytest.raises(UserError, match="different editions"):
        evaluate([system, write_system(Path("other"), 2023, "eval", machines=["Vacuum"])])


def test_without_labels_the_message_names_the_evaluator_and_the_option(system):
    with pytest.raises(UserError, match=r"nttcslab/dcase2024_task2_evaluator.*--ground-truth"):
        evaluate(system)


def test_downloaded_labels_come_before_those_beside_the_system(system, truth):
    beside = shutil.copytree(truth, "team/ground_truth")
    assert Path(evaluate(system).test_set.labels_from) == Path(beside).resolve()
    downloaded = shutil.copytree(truth, Workspace().ground_truth_folder("2024"))
    assert evaluate(system).test_set.labels_from == str(downloaded)


def test_every_form_of_the_ground_truth_gives_one_score(system, truth):
    forms = [
        truth / "ground_truth_data",
        truth / "ground_truth_domain",
        shutil.make_archive("download", "zip", ".", truth),
        write_list(Path("baseline/datasets/eval_data_list_2024.csv"), 2024),
        "baseline",
    ]
    assert {score_of(system, ground_truth=form) for form in forms} == {score_of(system, ground_truth=truth)}


def test_a_list_whose_labelled_names_omit_the_split_is_read(system, truth):
    path = write_list(Path("list.csv"), 2024)
    edit(path, lambda text: text.replace("_test_", "_").replace(".wav\n", "_weight15_BckgF.wav\n"))
    assert score_of(system, ground_truth=path) == score_of(system, ground_truth=truth)


def test_the_faulty_list_of_2022_is_refused():
    system = write_system(Path("system"), 2022, "eval", machines=["ToyCar"])
    with pytest.raises(UserError, match=r"wrong for about half the clips.*Kota-Dohi/dcase2022_evaluator"):
        evaluate(system, ground_truth=write_list(Path("renamed.csv"), 2022))


def test_the_ground_truth_of_another_edition_is_refused():
    system = write_system(Path("system"), 2026, "eval", machines=["ToyDrone", "Sander"])
    with pytest.raises(UserError, match="holds the ground truth of 2023, not of 2026"):
        evaluate(system, ground_truth=write_evaluator_folders(Path("evaluator"), 2023))
    with pytest.raises(UserError, match="neither an evaluation machine type of 2026"):
        evaluate(system, ground_truth=write_list(Path("list.csv"), 2023))


def test_labels_without_their_domains_are_refused(system, truth):
    shutil.rmtree(truth / "ground_truth_domain")
    with pytest.raises(UserError, match="lacks ground_truth_domain/"):
        evaluate(system, ground_truth=truth)


def test_the_baselines_file_and_clip_names_are_read_and_its_seeds_form_one_row(system, truth):
    for seed in (0, 1):
        folder = write_system(Path("baseline"), 2024, "eval", machines=["Scanner"], seed=seed, labelled=True)
        for file in list(folder.glob("*_test.csv")):
            file.rename(folder / file.name.replace("Sca", "DCASE2024T2Sca").replace(".", f"_seed{seed}_id(0_)_Eval."))
    [row] = evaluate("baseline", ground_truth=truth).systems
    assert [run.seed for run in row.runs] == [0, 1]
    assert row.seed_scores[0] == score_of(system, ground_truth=truth) != row.seed_scores[1]
    assert row.official_score == pytest.approx(sum(row.seed_scores) / 2)
    assert row.spread == pytest.approx(abs(row.seed_scores[0] - row.seed_scores[1]) / 2**0.5)


@pytest.mark.parametrize(
    "change",
    [lambda text: "\n".join(reversed(text.splitlines())), str.upper, lambda text: text.replace("sec", "data\\sec")],
)
def test_rows_are_joined_by_name(system, truth, change):
    clean = score_of(system, ground_truth=truth)
    edit(system / SCANNER, change)
    assert score_of(system, ground_truth=truth) == clean


@pytest.mark.parametrize(
    ("change", "faults"),
    [
        (lambda text: text.replace("_0002.", "_2."), "1 missing: section_00_0002.wav\n  - 1 extra: section_00_2.wav"),
        (lambda text: text.split("\n", 1)[1], "1 missing: section_00_0001.wav"),
        (lambda text: text + "SECTION_00_0003.wav,1\n", "1 repeated: section_00_0003.wav"),
    ],
)
def test_missing_extra_and_repeated_rows_are_named(system, truth, change, faults):
    edit(system / SCANNER, change)
    with pytest.raises(UserError, match=f"(?s){SCANNER}.*{re.escape(faults)}"):
        evaluate(system, ground_truth=truth)


def test_a_machine_type_in_the_wrong_case_is_refused(system, truth):
    (system / SCANNER).rename(system / SCANNER.lower())
    with pytest.raises(UserError, match=f"letter case counts, and it must be {SCANNER}"):
        evaluate(system, ground_truth=truth)


def test_two_spellings_of_one_file_are_refused(system, truth):
    shutil.copy(system / SCANNER, system / SCANNER.replace("_test", ""))
    with pytest.raises(UserError, match="a second file for the clips"):
        evaluate(system, ground_truth=truth)


def test_a_development_row_of_another_section_is_refused():
    system = write_system(Path("system"), 2022, machines=["fan"])
    shutil.copy(*(system / f"anomaly_score_fan_section_0{section}_test.csv" for section in (0, 1)))
    with pytest.raises(UserError, match="belongs to another section"):
        evaluate(system)


def test_each_system_in_a_zip_gets_a_row_and_nothing_is_unpacked(system, truth, tmp_path):
    with zipfile.ZipFile("submission.zip", "w") as archive:
        for file in system.iterdir():
            for member in ("task2/a/system/{}", "task2\\b\\system\\{}", "__MACOSX/task2/a/system/._{}"):
                archive.write(file, member.format(file.name))
    before = set(tmp_path.rglob("*"))
    rows = evaluate("submission.zip", ground_truth=truth).systems
    assert [(row.name, row.rank) for row in rows] == [("a/system", 1), ("b/system", 1)]
    assert rows[0].official_score == score_of(system, ground_truth=truth)
    assert set(tmp_path.rglob("*")) == before


def test_a_zip_that_is_cut_short_or_too_large_is_refused(system, monkeypatch):
    archive = Path(shutil.make_archive("submission", "zip", system))
    monkeypatch.setattr(locations, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(UserError, match="past the limit"):
        evaluate(archive)
    archive.write_bytes(archive.read_bytes()[:-30])
    with pytest.raises(UserError, match="nor a whole zip"):
        evaluate(archive)
