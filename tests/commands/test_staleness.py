import os
import shutil
from pathlib import Path

import pytest

from dcase_asd import UserError, evaluate, prepare, run, score, threshold
from tests.helpers import csv_bytes, modification_times, scores_of, tone, write_audio


def swap_keeping_size_and_time(clip):
    before = clip.stat()
    write_audio(clip, tone(777))
    os.utime(clip, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert clip.stat().st_size == before.st_size


def test_a_repeated_run_writes_nothing(tiny_data):
    data = tiny_data()
    run("dense-ae", 2021, data, epochs=1)
    before = modification_times()
    run("dense-ae", 2021, data, epochs=1)
    assert modification_times() == before


@pytest.mark.parametrize("recipe", ["dense-ae", "spectral-knn"])
@pytest.mark.parametrize("folder", ["train", "source_test"])
def test_after_a_clip_changes_the_results_are_those_of_a_fresh_workspace(tiny_data, recipe, folder):
    data = tiny_data()
    old = csv_bytes(run(recipe, 2021, data, epochs=1).run.folder)
    swap_keeping_size_and_time(min((data / "dev_data/fan" / folder).iterdir()))
    (stale,) = evaluate().systems
    assert {group.machine for group in stale.missing} == {"fan"}
    new = csv_bytes(run(recipe, epochs=1).run.folder)
    assert old != new == csv_bytes(run(recipe, 2021, data, epochs=1, workspace="fresh").run.folder)


def test_a_model_of_changed_training_clips_writes_no_scores(tiny_data):
    data = tiny_data(machines=["fan"])
    run("dense-ae", 2021, data, epochs=1)
    swap_keeping_size_and_time(min((data / "dev_data/fan/train").iterdir()))
    for step in (score, threshold):
        with pytest.raises(UserError, match=r"(?s)changed.*dcase-asd train --recipe dense-ae\+epochs=1"):
            step()


def test_clips_that_came_or_went_since_prepare_are_mentioned(tiny_data, cli):
    data = tiny_data(2020, machines=["fan"])
    prepare(2020, data)
    min((data / "dev_data/fan/train").iterdir()).unlink()
    assert "1 clip(s) removed (fan/train/normal_id_00_00000000.wav)" in cli("train", "--recipe", "spectral-knn").err


def test_new_scores_never_lie_beside_old_decisions(tiny_data):
    data = tiny_data(2023, machines=["fan"])
    folder = run("spectral-knn", 2023, data).run.folder
    swap_keeping_size_and_time(min((data / "dev_data/fan/test").iterdir()))
    score()
    assert [path.name for path in (folder / "dev").iterdir()] == ["anomaly_score_fan_section_00_test.csv"]


def test_other_data_in_the_same_workspace_is_not_mistaken_for_the_first(tiny_data):
    first = scores_of(run("spectral-knn", 2021, tiny_data()).run)
    second = scores_of(run("spectral-knn", 2021, tiny_data(name="other", seed=1)).run)
    assert first.keys() == second.keys()
    assert not set(first.values()) & set(second.values())


def test_a_changed_setting_or_file_is_a_new_system_and_the_old_one_stays(tiny_data):
    recipe = Path("mine.yaml")
    recipe.write_text("extends: twfr-gmm")
    first = run(recipe, 2021, tiny_data()).run
    before = csv_bytes(first.folder)
    by_setting = run(recipe, settings=["features.bands=64"]).run
    recipe.write_text("extends: twfr-gmm\nfeatures: {hop: 256}")
    by_file = threshold(recipe)[0]
    assert len({str(scores_of(one)) for one in (first, by_setting, by_file)}) == 3
    assert csv_bytes(first.folder) == before
    assert {system.name for system in evaluate().systems} == {"mine", "mine+bands=64", "mine.v2"}


def test_a_systems_name_tells_what_differs_from_the_built_in_recipe(tiny_data):
    Path("twfr-gmm.yaml").write_text("extends: twfr-gmm\nfeatures: {bands: 32}")
    done = run("twfr-gmm.yaml", 2021, tiny_data(), epochs=3, settings=["features.hop=512", "scorer.components=1"])
    assert done.run.system.name == "twfr-gmm-edited+components=1"


def test_an_edited_recipe_is_not_scored_with_the_old_network(tiny_data):
    recipe = Path("mine.yaml")
    recipe.write_text("extends: dense-ae")
    run(recipe, 2021, tiny_data(), epochs=1)
    recipe.write_text("extends: dense-ae\nnetwork: {bottleneck: 4}")
    with pytest.raises(UserError, match="not trained for 2021 as it now stands"):
        score(recipe)


def test_a_damaged_model_score_file_or_cache_is_made_again(tiny_data):
    done = run("dense-ae", 2021, tiny_data(), epochs=1).run
    before = csv_bytes(done.folder)
    for path in (*done.folder.glob("models/fan*"), *done.folder.glob("dev/*slider*"), *Path().rglob("*.pack")):
        path.write_bytes(path.read_bytes()[:50])
    run("dense-ae", epochs=1)
    assert csv_bytes(done.folder) == before


def test_one_missing_score_file_extracts_no_features_again(tiny_data):
    done = run("dense-ae", 2021, tiny_data(), epochs=1).run
    cached = modification_times("dcase-workspace/cache")
    min(done.files("dev").scores.values()).unlink()
    assert (len(score().files("dev").decisions), modification_times("dcase-workspace/cache")) == (12, cached)


def test_a_moved_workspace_and_moved_data_are_picked_up_without_training(tiny_data):
    data = tiny_data()
    expected = run("dense-ae", 2021, data, epochs=1).leaderboard.systems[0].official_score
    Path("dcase-workspace").rename("moved")
    shutil.copytree(data, "copied")
    shutil.rmtree(data)
    before = modification_times("moved/runs")
    assert evaluate(workspace="moved").systems[0].official_score == expected
    with pytest.raises(UserError, match=r"no longer in .*audio.*prepare --year 2021 --data NEW_PLACE"):
        run("twfr-gmm", workspace="moved")
    prepare(2021, "copied", workspace="moved")
    run("dense-ae", epochs=1, workspace="moved")
    assert before.items() <= modification_times("moved/runs").items()


def test_the_environment_moves_the_workspace(tiny_data, monkeypatch):
    monkeypatch.setenv("DCASE_ASD_WORKSPACE", "elsewhere")
    prepare(2021, tiny_data())
    assert sorted(path.name for path in Path().iterdir()) == ["audio", "elsewhere"]
