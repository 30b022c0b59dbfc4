import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import yaml

from dcase_asd import UserError, evaluate, fuse, held_out_frame, package, predict, recipes, run, threshold
from dcase_asd.challenge.metrics import auc, partial_auc
from dcase_asd.challenge.score_files import scores_csv
from dcase_asd.detection.tuning import _terms
from dcase_asd.evaluation.records import LabelledScores
from tests.helpers import csv_bytes, scores_of

MEMBERS = ["spectral-knn", "twfr-gmm"]


@pytest.fixture
def data(tiny_data):
    folder = tiny_data(
        2024, machines=["fan", "valve", "Scanner"], parts=["dev", "eval"], training_clips=24, test_clips=12
    )
    for recipe in MEMBERS:
        run(recipe, 2024, folder)
    return folder


def outside(recipe, with_held_out):
    for part in ("dev", "eval"):
        shutil.copytree(f"dcase-workspace/runs/2024/{recipe}/seed-0/{part}", "theirs", dirs_exist_ok=True)
    for machine, rows in held_out_frame(recipe).groupby("machine") if with_held_out else ():
        content = scores_csv(dict(zip(rows["name"], rows["score"], strict=True)))
        Path(f"theirs/held_out_score_{machine}_section_00.csv").write_bytes(content)
    return Path("theirs")


def meta_of(name):
    with zipfile.ZipFile(package([name], rehearsal=True, overwrite=True).path) as archive:
        return yaml.safe_load(archive.read(next(n for n in archive.namelist() if n.endswith(".meta.yaml"))))


def test_fusing_needs_no_audio_and_equals_the_ensemble_recipe_that_it_prints(data):
    hidden = data.rename("hidden")
    shutil.rmtree("dcase-workspace/cache")
    fused = fuse(MEMBERS, "mixed", weights=[3, 1]).run
    assert meta_of("mixed")["system"]["description"]["ensemble_method_subsystem_count"] == 2
    Path("again.yaml").write_text(recipes("mixed"))
    assert csv_bytes(run("again.yaml", 2024, hidden, workspace="fresh").run.folder) == csv_bytes(fused.folder)
    clip = min(hidden.glob("dev_data/fan/test/*"))
    assert predict(clip, recipe="mixed")[0].score == scores_of(fused)["fan", clip.name]


def test_an_outside_system_with_held_out_scores_counts_as_its_run_would(data):
    expected = scores_of(fuse(MEMBERS, "inside").run)
    assert scores_of(fuse(["spectral-knn", outside("twfr-gmm", True)], "mixed").run) == pytest.approx(expected)
    assert meta_of("mixed")["system"]["description"]["external_data_usage"] == "PLACEHOLDER"
    with pytest.raises(UserError, match="cannot score new clips"):
        predict(data / "dev_data/fan/test", recipe="mixed")


def test_standardising_on_test_clips_must_be_asked_for_and_is_stated(data):
    members = ["spectral-knn", outside("twfr-gmm", False)]
    with pytest.raises(UserError, match=r"held_out_score_Scanner_section_00\.csv.*--standardise test"):
        fuse(members, "mixed")
    assert not Path("dcase-workspace/runs/2024/mixed").exists()
    fuse(members, "mixed", standardise="test")
    assert "standardised on the test clips" in meta_of("mixed")["system"]["description"]["decision_making"]


def test_tuning_reports_the_figure_of_machine_types_left_out(data, cli):
    assert "left out of the search it scores" in cli("fuse", *MEMBERS, "--as", "tuned", "--tune").out
    tuning, board = fuse(MEMBERS, "tuned", tune=True).tuning, evaluate(recipes=["tuned"])
    assert tuning.fitted == pytest.approx(board.systems[0].official_score)
    assert tuning.equal == pytest.approx(evaluate(recipes=[fuse(MEMBERS, "equal").run.name]).systems[0].official_score)
    assert max(tuning.left_out, tuning.equal) <= tuning.fitted + 0.05
    assert f"{100 * tuning.left_out:.2f}" in " ".join(board.notes)


def test_the_search_scores_its_candidates_as_the_metrics_do():
    random = np.random.default_rng(0)
    labels, scores = random.random(60) < 0.4, random.integers(12, size=(60, 5)).astype(float)
    areas, partial_areas = _terms(LabelledScores(None, [], labels, {None: np.ones(60, bool)}, None, None), scores)
    assert areas == pytest.approx([auc(labels, column) for column in scores.T])
    assert partial_areas == pytest.approx([partial_auc(labels, column) for column in scores.T])


def test_a_fused_system_follows_its_members_when_it_is_run_again(data):
    fuse(MEMBERS, "mixed")
    min(data.glob("dev_data/fan/train/*")).unlink()
    with pytest.raises(UserError, match="spectral-knn has out-of-date scores for fan"):
        run("mixed")
    for recipe in MEMBERS:
        run(recipe)
    assert csv_bytes(run("mixed").run.folder) == csv_bytes(fuse(MEMBERS, "fresh").run.folder)
    assert threshold("mixed", settings=["threshold.quantile=0.5"])[0].name == "mixed+quantile=0.5"


def test_mistakes_are_refused_and_replace_nothing(data, cli):
    before = csv_bytes("dcase-workspace")
    for arguments, cause in (
        ([*MEMBERS, "--as", "twfr-gmm"], "Choose another"),
        ([*MEMBERS, "--as", "../up"], "cannot name a system"),
        ([*MEMBERS, "--as", "x", "--weights", "1"], "needs 2 numbers"),
        ([*MEMBERS, "--as", "x", "--weights", "1,nan"], "needs 2 numbers"),
        (["twfr-gmm", "twfr-gmm@0", "--as", "x"], "given once"),
        (["twfr-gmm", "twfr-gmm@1", "--as", "x"], "not trained"),
        (["twfr-gmm", "spectral-kn", "--as", "x"], "Did you mean 'spectral-knn'"),
    ):
        assert cause in cli("fuse", *arguments).err
    assert csv_bytes("dcase-workspace") == before
