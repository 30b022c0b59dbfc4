"""What earlier releases stored opens whole. The folders in tests/stored are never made again."""

import json
import shutil
from pathlib import Path

import pytest

from dcase_asd import UserError, cache, evaluate, load_plugin, predict, run, threshold
from dcase_asd.challenge.score_files import read_decisions, read_scores
from dcase_asd.support.formats import FORMAT
from dcase_asd.workspace.store import Workspace
from tests.helpers import ROOT, modification_times, scores_of

STORED = ROOT / "tests/stored"
SYSTEMS = [
    (folder.parts[-4], folder.name) for folder in sorted(STORED.glob("*/runs/*/*")) if folder.name != "with-plugin"
]


def opened(name):
    return shutil.copytree(STORED / name, Path("dcase-workspace"))


@pytest.mark.parametrize(("name", "system"), SYSTEMS)
def test_a_stored_workspace_keeps_its_scores_and_decisions(name, system):
    workspace = opened(name)
    before = modification_times(workspace)
    (result,) = evaluate(recipes=[f"{system}.v1"]).systems
    stored, dataset = result.runs[0].run.files("dev"), Workspace().dataset()
    assert stored.decisions.keys() == dataset.test_clips("dev").keys()
    for group, clips in dataset.test_clips("dev").items():
        scores, decisions = read_scores(stored.scores[group]), read_decisions(stored.decisions[group])
        for clip, one in zip(clips, predict([dataset.file(clip) for clip in clips], recipe=system), strict=True):
            assert (one.score, one.anomalous) == (pytest.approx(scores[clip.name], rel=1e-3), decisions[clip.name])
    assert modification_times(workspace) == before
    before = modification_times(workspace / "runs")
    run(f"{system}.v1")
    assert modification_times(workspace / "runs") == before


@pytest.mark.parametrize(("name", "system"), SYSTEMS)
def test_a_stored_system_takes_a_new_quantile_without_its_audio(name, system):
    shutil.rmtree(opened(name) / "audio")
    old, _ = threshold(system)
    new, sections = threshold(f"{system}.v1", settings=["threshold.quantile=0.5"])
    assert (scores_of(new), {one.threshold.quantile for one in sections}) == (scores_of(old), {0.5})


def test_held_out_scores_of_format_1_get_their_domains():
    opened("format-1-fusion")
    (model,) = threshold("both")[0].models().values()
    for record in (model, *model.members):
        assert [clip.domain for clip in record.held_out] == [clip.name.split("_")[2] for clip in record.held_out]


def test_a_plugin_of_format_1_is_checked_by_the_system_beside_its_model():
    workspace = opened("format-1-fusion")
    models, clips = workspace / "runs/2023/with-plugin/seed-0/models", workspace / "audio/dev_data/fan/test"
    Path("plugin.py").write_bytes((workspace / "plugin.txt").read_bytes())
    load_plugin("plugin.py")
    assert len(predict(clips, model=models)) == 4
    Path("plugin.py").write_text(Path("plugin.py").read_text().replace("mean", "max"))
    load_plugin("plugin.py")
    with pytest.raises(UserError, match="has changed since it was trained"):
        predict(clips, model=models)


def test_features_cached_in_format_1_can_be_freed():
    old = opened("format-1") / "cache/features" / ("0" * 32)
    old.mkdir(parents=True)
    (old / "frames.float32").write_bytes(bytes(1000))
    assert [entry.description for entry in cache().entries] == ["from an earlier release"]
    assert cache(free=["unused"]) == ([], 1000)


def test_a_newer_format_is_refused_by_name():
    workspace = opened("format-1")
    model = next(workspace.rglob("models/*.safetensors"))
    model.write_bytes(model.read_bytes().replace(rb"\"format\":1", rb"\"format\":%d" % (FORMAT + 1)))
    with pytest.raises(UserError, match=rf"safetensors has format {FORMAT + 1}.*Upgrade"):
        predict(workspace / "audio", model=model)
    (workspace / "dcase-workspace.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(UserError, match=rf"dcase-workspace\.json has format {FORMAT + 1}.*Upgrade"):
        evaluate()


def test_a_builtin_recipe_of_an_earlier_release_is_used_until_the_new_one_is_trained(cli):
    opened("format-1-fusion")
    assert threshold("twfr-gmm")[0].name == "twfr-gmm+bands=8"
    assert "--recipe twfr-gmm+bands=8.v1" in cli("run", "--recipe", "twfr-gmm", "--set", "features.bands=8").err
    assert threshold("twfr-gmm")[0].name == "twfr-gmm+bands=8.v2"


def test_folders_that_format_1_labelled_by_their_words_keep_their_roles():
    workspace = opened("format-1")
    (workspace / "audio/test/faulty").rename(workspace / "audio/broken ones")
    manifest = workspace / "data/pump/manifest.json"
    manifest.write_text(manifest.read_text().replace("test/faulty/", "broken ones/"))
    clips = run("knn").run.dataset.clips
    assert [clip.name for clip in clips if clip.anomalous] == ["broken ones/0.wav"]
