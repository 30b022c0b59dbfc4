"""What earlier releases stored opens whole. The folders in tests/stored are never made again."""

import json
import shutil
from pathlib import Path

import pytest

from dcase_asd import UserError, cache, evaluate, load_plugin, predict, recipes, run, threshold
from dcase_asd.challenge.score_files import read_decisions, read_scores
from dcase_asd.workspace.migrations.formats import FORMAT
from dcase_asd.workspace.store import Workspace
from tests.encoders.checkpoints import write_eat
from tests.helpers import ROOT, csv_bytes, modification_times, scores_of

STORED = ROOT / "tests/stored"
SYSTEMS = [
    (folder.parts[-4], folder.name)
    for folder in sorted(STORED.glob("*/runs/*/*"))
    if folder.name != "with-plugin" and folder.parts[-4] not in ("format-2-fusion", "format-2-plugins")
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


@pytest.fixture
def fusions():
    """`outer` is tuned, and fuses `inner` with outside scores. `inner` has a network with a user's labels."""
    workspace = opened("format-2-fusion")
    (workspace / "theirs").rename("theirs")
    return workspace


def on_the_leaderboard():
    return {system.name: system.official_score for system in evaluate().systems if not system.partial}


def test_fusions_and_labels_of_format_2_keep_their_scores(fusions):
    stored, board = csv_bytes(fusions / "runs"), on_the_leaderboard()
    assert board.keys() == {"embedding-knn", "net", "inner", "outer", "on-test"}
    assert f"where it scores {100 * board['outer']:.2f}" in " ".join(evaluate().notes)
    clip = min(fusions.glob("embeddings/dev_data/fan/test/*"))
    scores = read_scores(fusions / "runs/2023/inner/seed-0/dev/anomaly_score_fan_section_00_test.csv")
    assert predict(clip, recipe="inner")[0].score == pytest.approx(scores[f"{clip.stem}.wav"], rel=1e-3)
    network = modification_times(fusions / "runs/2023/net/seed-1")
    for name in ("net@1", "inner", "outer", "on-test"):
        run(name)
    assert (csv_bytes(fusions / "runs"), on_the_leaderboard()) == (stored, board)
    assert modification_times(fusions / "runs/2023/net/seed-1") == network
    assert "labels.csv" in recipes("net")


@pytest.mark.parametrize(
    ("changed", "left"),
    [
        ("theirs/anomaly_score_fan_section_00_test.csv", {"embedding-knn", "net", "inner"}),
        ("theirs/held_out_score_fan_section_00.csv", {"embedding-knn", "net", "inner", "on-test"}),
        ("dcase-workspace/runs/2023/net", {"embedding-knn", "on-test"}),
    ],
)
def test_a_fusion_of_format_2_does_not_outlive_its_members(fusions, changed, left):
    if Path(changed).is_dir():
        shutil.rmtree(changed)
    else:
        Path(changed).write_text(Path(changed).read_text().replace(",0.", ",1.", 1))
    assert on_the_leaderboard().keys() == left


def test_after_a_builtin_recipe_is_trained_anew_its_latest_version_serves(cli):
    opened("format-1-fusion")
    for name in ("both", "with-plugin"):
        shutil.rmtree(f"dcase-workspace/runs/2023/{name}")
    run("twfr-gmm", settings=["features.bands=8"])
    result = cli("predict", "dcase-workspace/audio/dev_data/fan/test")
    assert (result.code, "Using twfr-gmm+bands=8.v2@0" in result.err) == (0, True)


@pytest.fixture
def with_plugins():
    workspace = opened("format-2-plugins")
    write_eat(Path("eat"))
    Path("plugin.py").write_bytes((workspace / "plugin.txt").read_bytes().replace(b"\n", b"\r\n"))
    load_plugin("plugin.py")
    return workspace


@pytest.mark.parametrize("name", ["mine", "masked", "tuned", "frozen"])
def test_plugins_augmentations_and_encoders_of_format_2_keep_their_systems(with_plugins, name):
    if name == "tuned":
        pytest.importorskip("peft")
    before = modification_times(with_plugins / "runs")
    stored = scores_of(run(with_plugins / f"{name}.yaml").run)
    assert modification_times(with_plugins / "runs") == before
    predicted = {
        ("fan", one.clip.name): one.score for one in predict(with_plugins / "audio/dev_data/fan/test", recipe=name)
    }
    assert predicted == pytest.approx(stored, rel=1e-3, abs=1e-6)


def test_another_augmentation_is_another_system_than_that_of_format_2(with_plugins):
    recipe = with_plugins / "masked.yaml"
    recipe.write_text(recipe.read_text().replace("specaugment", "noise"))
    assert run(recipe).run.name == "masked.v2"
