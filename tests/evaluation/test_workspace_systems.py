import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from sklearn.metrics import roc_auc_score

from dcase_asd.challenge.editions import Group
from dcase_asd.challenge.score_files import read_scores
from dcase_asd.commands.evaluate import evaluate
from dcase_asd.commands.prepare import prepare
from dcase_asd.commands.run import threshold, train
from dcase_asd.data.synthetic import generate
from dcase_asd.evaluation.records import NothingToEvaluate
from dcase_asd.evaluation.workspace_runs import development_results
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import file_digest


def decided(**options):
    train("spectral-knn", **options)
    return threshold("spectral-knn", **options)[0]


@pytest.fixture
def run():
    prepare(2022, generate(Path("data"), 2022, machines=["fan", "valve"], training_clips=10, test_clips=8, seconds=0.5))
    return decided()


def own_recordings(**counts):
    """Folders of noise under `own/`, with a tone in the faulty clips. An underscore in a keyword is a slash."""
    random = np.random.default_rng(0)
    for key, count in counts.items():
        folder = Path("own", *key.split("_"))
        folder.mkdir(parents=True, exist_ok=True)
        for index in range(count):
            sound = random.normal(0, 0.02, 8000) + 0.3 * np.sin(np.arange(8000)) * ("faulty" in key)
            soundfile.write(folder / f"=take {index}, é;.flac", sound, 16_000)
    prepare("press", "own")
    return decided()


def test_a_bare_evaluate_scores_the_development_set_as_its_files_would_be_scored_anywhere(run):
    board = evaluate()
    assert (board.test_set.part, board.published, board.systems[0].partial) == ("dev", (), False)
    assert "synthetic" in board.notes[0]
    assert board.systems[0].sections == evaluate(run.folder / "dev").systems[0].sections


def test_the_evaluation_set_needs_ground_truth_and_can_be_compared_with_outside_files(run):
    with pytest.raises(UserError, match=r"dcase2022_evaluator.*--ground-truth"):
        evaluate(part="eval")
    board = evaluate(ground_truth="data/ground_truth")
    assert {group.section for group in board.systems[0].sections} == {3, 4, 5}
    shutil.copytree(run.folder / "eval", "rival")
    both = evaluate("rival", recipes=["spectral-knn"], ground_truth="data/ground_truth").systems
    assert {(row.name, row.rank, row.official_score) for row in both} == {
        (name, 1, board.systems[0].official_score) for name in ("rival", "spectral-knn")
    }


def test_stale_scores_are_never_used_and_the_note_names_the_next_step(run):
    next(Path("data/dev_data/fan/test").glob("section_01_*")).unlink()
    board = evaluate()
    assert (board.systems[0].missing, board.systems[0].partial) == ((Group("fan", 1),), True)
    assert "fan are out of date and were not used. Run: dcase-asd run --recipe spectral-knn" in " ".join(board.notes)
    assert list(development_results(board.systems[0].runs[0].run, run.dataset.rules)) == ["valve"]


def test_seeds_form_one_row_without_those_that_are_unfinished(run):
    decided(seed=1)
    decided(seed=2, machines=["fan"])
    board = evaluate()
    assert [[each.seed for each in row.runs] for row in board.systems] == [[0, 1]]
    assert "left out seed 2" in " ".join(board.notes)


def test_a_mistyped_system_gets_a_suggestion(run):
    with pytest.raises(UserError, match="Did you mean 'spectral-knn'"):
        evaluate(recipes=["spectral-kn"])


def test_results_for_meta_yaml_have_the_editions_keys_in_per_cent(run):
    fan = evaluate().systems[0].machines["fan"]
    assert development_results(run, run.dataset.rules)["fan"] == {
        "harmonic_mean_auc_source": 100 * fan.auc_source,
        "harmonic_mean_auc_target": 100 * fan.auc_target,
        "harmonic_mean_pauc": 100 * fan.pauc,
    }


def test_own_recordings_are_judged_by_the_clips_that_have_labels():
    run = own_recordings(train=12, test_normal=4, test_faulty=3, test=2)
    [file] = run.files("dev").scores.values()
    scores = {name: score for name, score in read_scores(file).items() if "normal" in name or "faulty" in name}
    board = evaluate()
    assert board.systems[0].auc == roc_auc_score(["faulty" in name for name in scores], list(scores.values()))
    assert (board.systems[0].clips, board.systems[0].auc_source) == (7, None)
    assert "Test clips without a label are not counted: 2." in board.notes


@pytest.mark.parametrize(
    ("folder", "cause"), [("test", "have no labels"), ("test_normal", "both normal and anomalous")]
)
def test_test_clips_without_known_faults_get_decisions_and_an_explanation(folder, cause):
    assert own_recordings(train=12, **{folder: 3}).files("dev").decisions
    with pytest.raises(NothingToEvaluate, match=cause):
        evaluate()


def test_a_model_is_read_only_if_it_has_been_touched_and_then_a_change_is_noticed(tiny_data, monkeypatch):
    prepare(2023, tiny_data(2023, machines=["fan"]))
    model = next(decided().folder.glob("models/*"))
    os.utime(model, (0, 0))  # as a copy that keeps its times
    for stamp in model.parent.parent.glob("stamps/*"):
        os.utime(stamp, ns=(model.stat().st_ctime_ns + 1,) * 2)
    with monkeypatch.context() as patch:
        patch.setattr("dcase_asd.workspace.run.remembered_digest", lambda path: path != model and file_digest(path))
        assert evaluate().systems
    time.sleep(0.02)  # file times are coarse
    model.write_bytes(model.read_bytes()[:-1] + b"x")
    os.utime(model, (0, 0))
    with pytest.raises(UserError, match="out of date"):
        evaluate()
