import shutil
import zipfile
from pathlib import Path

import pytest
import yaml

from dcase_asd import (
    UserError,
    evaluate,
    fuse,
    generate,
    held_out_frame,
    package,
    predict,
    prepare,
    recipes,
    run,
    sweep,
    threshold,
    train,
)
from dcase_asd.challenge.score_files import read_scores, scores_csv
from tests.helpers import csv_bytes, scores_of

MEMBERS = ["spectral-knn", "twfr-gmm"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, machines = tmp_path_factory.mktemp("trained"), ["fan", "valve", "Scanner"]
    audio = generate(folder / "audio", 2024, machines=machines, training_clips=24, test_clips=12, seconds=0.5)
    for recipe in MEMBERS:
        run(recipe, 2024, audio, workspace=folder / "dcase-workspace")
    return folder


@pytest.fixture
def data(trained, tmp_path):
    """The test's own copy of the audio and the trained members."""
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    prepare(2024, tmp_path / "audio")
    return tmp_path / "audio"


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


def test_a_fused_system_follows_its_members_when_it_is_run_again(data):
    fuse(MEMBERS, "mixed")
    min(data.glob("dev_data/fan/train/*")).unlink()
    with pytest.raises(UserError, match="spectral-knn has out-of-date scores for fan"):
        threshold("mixed")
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


def ranked():
    return {system.name for system in evaluate(intervals=False).systems if not system.partial}


def turn_over(path):
    path.write_bytes(scores_csv({name: score * 1.01 for name, score in read_scores(path).items()}))


@pytest.mark.parametrize(
    "change",
    [
        lambda: turn_over(Path("theirs/anomaly_score_fan_section_00_test.csv")),
        lambda: turn_over(Path("theirs/held_out_score_fan_section_00.csv")),
        lambda: shutil.rmtree("theirs"),
        lambda: fuse(MEMBERS, "inner", weights=[5, 1]),
        lambda: shutil.rmtree("dcase-workspace/runs/2024/inner"),
        lambda: shutil.rmtree("dcase-workspace/runs/2024/spectral-knn"),
    ],
    ids=["scores", "held-out scores", "no folder", "fused again", "no member", "no member of a member"],
)
def test_a_fusion_does_not_outlive_its_members(data, change):
    fuse(MEMBERS, "inner")
    fuse(["inner", outside("twfr-gmm", True)], "outer", tune=True)
    threshold("outer", settings=["threshold.quantile=0.5"])
    assert {"outer", "outer+quantile=0.5"} <= ranked()
    change()
    assert not {"outer", "outer+quantile=0.5"} & ranked()
    assert "tuned" not in " ".join(evaluate().notes)
    with pytest.raises(UserError, match="outer has out-of-date scores"):
        package(["outer"], rehearsal=True)


def test_a_tuned_fusion_is_tuned_again_with_its_members(data):
    fuse(MEMBERS, "inner")
    fuse(["inner", "twfr-gmm"], "outer", tune=True)
    fuse(MEMBERS, "inner", settings=["fusion=min"])
    renewed, fresh = run("outer").run, fuse(["inner", "twfr-gmm"], "fresh", tune=True)
    assert csv_bytes(renewed.folder) == csv_bytes(fresh.run.folder)
    assert f"outer: {fresh.tuning}" in evaluate().notes


def test_fusions_cannot_be_members_of_each_other(data):
    fuse(MEMBERS, "a")
    fuse(["a", "twfr-gmm"], "b")
    fuse(["b", "twfr-gmm"], "c")
    for member in "abc":
        with pytest.raises(UserError, match="cannot be a member of itself: a > "):
            fuse([member, "spectral-knn"], "a")
    assert {"a", "b", "c"} <= ranked()


@pytest.mark.parametrize("setting", ["fusion=max", "fusion=min", "weights=tuned", "weights=earned", "standardise=test"])
def test_a_recipe_and_fuse_have_the_same_abilities(data, setting):
    Path("pair.yaml").write_text("members: [spectral-knn, twfr-gmm]")
    how = {"standardise": "test"} if "test" in setting else {"settings": [setting]}
    fused = csv_bytes(fuse(MEMBERS, "mixed", **how).run.folder)
    assert fused == csv_bytes(run("pair.yaml", settings=[setting]).run.folder)
    assert setting == "weights=earned" or fused != csv_bytes(fuse(MEMBERS, "plain").run.folder)


def test_a_recipe_may_mix_recipes_systems_and_folders(data):
    outside("twfr-gmm", True)
    Path("mixed.yaml").write_text("members: [{folder: theirs}, {system: spectral-knn, weight: 2}, twfr-gmm]")
    assert scores_of(run("mixed.yaml").run) == pytest.approx(scores_of(fuse(MEMBERS, "equal").run))


def test_seeds_epochs_and_machine_types_reach_the_members(tiny_data):
    run("twfr-gmm", 2023, tiny_data(2023, training_clips=40))
    run("dense-ae", epochs=1)
    assert {machine for machine, _ in scores_of(fuse(["twfr-gmm", "dense-ae"], "m", machines=["fan"]).run)} == {"fan"}
    done = run("m@1", epochs=2, machines=["slider"]).run
    assert (done.name, [one.name for one in done.members]) == (
        "m+epochs=2 (seed 1)",
        ["twfr-gmm (seed 1)", "dense-ae+epochs=2 (seed 1)"],
    )
    Path("pair.yaml").write_text("members: [twfr-gmm, dense-ae]")
    assert scores_of(done) == scores_of(run("pair.yaml", seed=1, epochs=2, machines=["slider"]).run) != {}
    assert threshold("m", epochs=2)[0].folder == done.folder
    assert not sweep(["m"], seeds=[0, 2]).failures
    assert [one.seed for one in evaluate(recipes=["m.v1"]).systems[0].runs] == [0, 2]


def test_a_finished_network_earns_no_weight_on_few_clips(tiny_data):
    run("twfr-gmm", 2023, tiny_data(2023, training_clips=40))
    run("dense-ae", epochs=1)
    assert list(fuse(["twfr-gmm", "dense-ae"], "m", settings=["weights=earned"]).weights.values()) == [1, 0]


@pytest.mark.parametrize(
    "spoil",
    [lambda score: 1e-9 * score, lambda score: 100 * score, lambda score: -score, lambda score: score / 100 - 1],
    ids=["training errors", "sums", "another sign", "another offset"],
)
def test_held_out_scores_of_another_kind_are_refused(data, spoil):
    file = outside("spectral-knn", True) / "held_out_score_valve_section_00.csv"
    file.write_bytes(scores_csv({name: spoil(score) for name, score in read_scores(file).items()}))
    with pytest.raises(UserError, match=r"held_out_score_valve_section_00\.csv: .* cannot be of the same kind"):
        fuse(["twfr-gmm", Path("theirs")], "mixed")


def test_a_new_threshold_borrows_the_models_until_train_writes_them(data):
    variant, _ = threshold("spectral-knn", settings=["threshold.quantile=0.5"])
    assert not list(variant.folder.rglob("*.safetensors"))
    clips = data / "dev_data/fan/test"
    expected = predict(clips, recipe=variant.name)
    assert expected != predict(clips, recipe="spectral-knn")
    models = shutil.copytree(train(variant.name).folder / "models", "elsewhere")
    assert predict(clips, model=models) == expected
    threshold(variant.name)
    shutil.rmtree("dcase-workspace/runs/2024/spectral-knn")
    assert variant.name in ranked()
