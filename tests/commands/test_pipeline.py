import json
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
import typer

from dcase_asd import UserError, evaluate, prepare, run, score, threshold, train
from dcase_asd.challenge.score_files import read_decisions, read_scores
from dcase_asd.cli.app import app
from dcase_asd.commands.predict import predict
from dcase_asd.detection.scorers.neighbours import NearestNeighbour
from dcase_asd.networks.autoencoder import DenseAutoencoder
from tests.helpers import command, csv_bytes, own_recordings, scores_of

AS_THE_AUTHORS = ["threshold.per_domain=false", "training.target_held_out=0"]


def test_the_six_commands_lead_from_audio_to_an_archive(tiny_data, cli):
    recipe = ("--recipe", "lenet-mixup", "--year", 2021)
    assert cli("prepare", "--year", 2021, "--data", tiny_data(parts=["dev", "eval"], machines=["fan"])).code == 0
    assert "391,302" in cli("train", *recipe, "--epochs", 1).out
    assert "6 score files" in cli("score", *recipe).out
    assert cli("threshold", *recipe).out.splitlines()[1].split()[3:5] == ["Quantile", "Threshold"]
    assert json.loads(cli("evaluate", "--json").out)["systems"][0]["name"] == "lenet-mixup+epochs=1"
    assert cli("package").code == 1
    assert cli("package", "--rehearsal").code == 0
    with zipfile.ZipFile(next(Path("submissions").glob("rehearsal*.zip"))) as archive:
        assert sum("decision_result_fan_section_0" in name for name in archive.namelist()) == 6


def test_the_demo_says_that_its_audio_is_synthetic_and_keeps_to_its_folder(cli):
    result = cli("demo")
    assert (result.code, "synthetic" in result.out.lower()) == (0, True)
    assert [path.name for path in Path().iterdir()] == ["dcase-demo"]
    assert [system.auc > 0.75 for system in evaluate(workspace="dcase-demo").systems] == [True, True]
    assert len(list(Path("dcase-demo/submissions").glob("*.zip"))) == 1


def test_the_demo_does_not_write_into_a_users_workspace(cli):
    prepare("pump", own_recordings())
    assert "already holds other files" in cli("demo", "--output", "dcase-workspace").err


def test_one_seed_gives_the_same_files_twice_and_another_seed_does_not(tiny_data):
    data = tiny_data()
    first, again, other = (
        csv_bytes(run("lenet-mixup", 2021, data, epochs=1, seed=seed, workspace=workspace).run.folder)
        for workspace, seed in (("a", 0), ("b", 0), ("a", 1))
    )
    assert len(first) == 24
    assert first == again != other


def test_the_threshold_comes_from_the_scores_of_held_out_training_clips(tiny_data):
    data = tiny_data(2023, machines=["fan"], training_clips=120)
    done = run("dense-ae", 2023, data, epochs=1, settings=["threshold.rule=empirical", *AS_THE_AUTHORS]).run
    ((_, model),) = done.models().items()
    held_out = predict([data / "dev_data/fan/train" / clip.name for clip in model.held_out])
    expected = np.quantile([one.score for one in held_out], 0.9)
    assert (len(held_out), done.thresholds()["fan", 0].value) == (12, pytest.approx(expected, rel=1e-12))
    files = done.files("dev")
    for group, path in files.scores.items():
        assert read_decisions(files.decisions[group]) == {
            name: value > expected for name, value in read_scores(path).items()
        }


def test_copies_of_a_training_clip_do_not_lower_the_threshold():
    folder = own_recordings()
    for clip in list(folder.glob("*.wav")):
        clip.with_stem(f"{clip.stem} copy").write_bytes(clip.read_bytes())
    ((_, model),) = run("spectral-knn", "pump", folder).run.models().items()
    assert min(clip.score for clip in model.held_out) > 0.5


def test_about_a_tenth_of_unseen_normal_clips_is_flagged(tiny_data):
    data = tiny_data(2020, machines=["valve"], training_clips=150, test_clips=200, seconds=0.3)
    files = run("spectral-knn", 2020, data).run.files("dev").decisions.values()
    normal = [flagged for path in files for name, flagged in read_decisions(path).items() if name.startswith("normal")]
    assert 0.05 <= np.mean(normal) <= 0.15


def test_the_model_records_its_classes_distance_and_normalisation(tiny_data):
    settings = ["scorer.kind=knn", "scorer.density=ratio", "network.classes=section-domain"]
    done = run("lenet-mixup", 2021, tiny_data(machines=["fan"]), epochs=1, settings=settings).run
    ((_, model),) = done.models().items()
    assert (model.recipe["scorer"]["distance"], model.recipe["scorer"]["density"]) == ("cosine", "ratio")
    assert model.classes[:2] == (("fan", 0, "source", ""), ("fan", 0, "target", ""))


def test_with_one_section_a_classifier_tells_machine_types_apart(tiny_data, cli):
    result = cli("run", "--recipe", "lenet-mixup", "--year", 2023, "--data", tiny_data(2023), "--epochs", 1)
    ((scope, model),) = score().models().items()
    assert (scope.name, [name[0] for name in model.classes]) == ("all-machines", ["fan", "slider"])
    assert "Only two classes" in result.err


def test_another_scorer_or_threshold_needs_no_training(tiny_data, monkeypatch):
    run("dense-ae", 2021, tiny_data(training_clips=40), epochs=1)
    monkeypatch.setattr(DenseAutoencoder, "loss", None)
    assert len(scores_of(score("dense-ae-mahalanobis", epochs=1))) == 48
    _, decisions = threshold("dense-ae+epochs=1", settings=["threshold.quantile=0.5"])
    assert {section.threshold.quantile for section in decisions} == {0.5}


def test_an_ensemble_is_the_mean_of_its_standardised_members(tiny_data):
    Path("both.yaml").write_text("members: [twfr-gmm, {recipe: dense-ae, seeds: [0, 1], weight: 2}]")
    data, settings = tiny_data(2023, machines=["fan"], training_clips=40), ["training.epochs=1"]
    fused = run("both.yaml", 2023, data, settings=settings).run
    standardised = []
    for recipe, seed in (("twfr-gmm", 0), ("dense-ae", 0), ("dense-ae", 1)):
        member = run(recipe, seed=seed, settings=settings).run
        normal = [
            clip.score for model in member.models().values() for clip in model.held_out if not clip.for_target_only
        ]
        standardised.append((np.array(list(scores_of(member).values())) - np.mean(normal)) / np.std(normal))
    assert list(scores_of(fused).values()) == pytest.approx(np.average(standardised, axis=0, weights=[1, 2, 2]))
    assert [model.parameters for model in fused.models().values()] == [2 * 269_992]
    assert fused.system.description.ensemble_method_subsystem_count == 3


def test_machine_types_can_be_trained_one_at_a_time(tiny_data):
    prepare(2021, tiny_data())
    train("dense-ae", epochs=1, machines=["fan"])
    assert {machine for machine, _ in scores_of(score())} == {"fan"}
    with pytest.raises(UserError, match="no up-to-date model for slider"):
        score(machines=["slider"])
    train("dense-ae", epochs=1, machines=["slider"])
    assert {machine for machine, _ in scores_of(score())} == {"fan", "slider"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--recipe", "lenet-mixpu"], "Did you mean 'lenet-mixup'?"),
        (["train", "--recipe", "dense-ae", "--machine", "slidr"], "Did you mean 'slider'?"),
        (["train", "--recipe", "dense-ae", "--year", "2022"], "dcase-asd prepare --year 2022"),
        (["train", "--recipe", "dense-ae", "--set", "training.epoch=3"], "training.epoch: unknown key"),
        (["train"], "Choose a recipe with --recipe"),
        (["score", "--recipe", "dense-ae"], "dcase-asd train --recipe dense-ae --year 2021"),
        (["prepare", "--year", "2019", "--data", "."], "Unknown edition '2019'"),
        (["prepare", "--year", "2021", "--data", "[bold]nowhere"], "[bold]nowhere does not exist"),
        (["predict", "a.wav", "--model", "nothing.safetensors"], "no saved model at nothing.safetensors"),
    ],
)
def test_a_mistake_gets_one_message_with_the_next_step(tiny_data, cli, arguments, message):
    prepare(2021, tiny_data())
    result = cli(*arguments)
    assert (result.code, result.out, result.err.count("Error: ")) == (1, "", 1)
    assert message in result.err


def test_where_several_runs_fit_they_are_named(tiny_data):
    data = tiny_data(machines=["fan"])
    for epochs in (1, 2):
        run("dense-ae", 2021, data, epochs=epochs)
    with pytest.raises(UserError, match=r"dense-ae\+epochs=1, dense-ae\+epochs=2"):
        score("dense-ae")
    with pytest.raises(UserError, match="not trained"):
        score("dense-ae", epochs=100)


def test_ten_times_the_clips_are_not_held_in_memory(tiny_data):
    """Features are streamed to the cache and mapped from there, so they are never allocated."""
    peaks = []
    for clips in (40, 40, 400):  # the first run also does the imports
        data = tiny_data(2023, str(len(peaks)), machines=["fan"], training_clips=clips, seconds=4)
        tracemalloc.start()
        run("dense-ae", 2023, data, epochs=1, workspace=data / "workspace")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    more_features = 360 * 126 * 128 * 4
    assert peaks[2] - peaks[1] < more_features / 3


def test_running_out_of_memory_names_the_batch_size(tiny_data, monkeypatch):
    import torch

    monkeypatch.setattr(DenseAutoencoder, "loss", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(UserError, match=r"Out of memory.*training\.batch_size"):
        run("dense-ae", 2021, tiny_data())


def test_a_non_finite_score_names_the_clip_and_saves_no_model(tiny_data, monkeypatch):
    monkeypatch.setattr(NearestNeighbour, "score", lambda _, __, embeddings: np.full(len(embeddings), np.nan))
    with pytest.raises(UserError, match=r"no finite score for .*section_00_source_train_normal_0000"):
        run("spectral-knn", 2021, tiny_data())
    assert not list(Path().rglob("*.safetensors"))


def test_unlabelled_test_clips_get_decisions(cli):
    folder = own_recordings()
    for clip in list(folder.glob("test/*/*.wav")):
        clip.rename(folder / "test" / f"{len(list(folder.glob('test/*.wav')))}.wav")
    result = cli("run", "--recipe", "spectral-knn", "--name", "pump", "--data", folder)
    assert (result.code, "/6" in result.out, "labelled test clips" in result.out) == (0, True, True)


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_each_commands_help_has_an_example(cli, name):
    assert f"  dcase-asd {name}" in cli(name, "--help").out.partition("Example")[2]


def test_version_and_completion(cli):
    assert cli("--version").out.startswith("dcase-asd 0.")
    completing = {
        "_DCASE_ASD_COMPLETE": "complete_bash",
        "COMP_WORDS": "dcase-asd train --recipe dense",
        "COMP_CWORD": "3",
    }
    done = subprocess.run(
        [Path(sys.executable).with_name("dcase-asd")], env=completing, capture_output=True, text=True, check=False
    )
    assert sorted(done.stdout.split()) == ["dense-ae", "dense-ae-mahalanobis"]


def test_piped_output_is_plain_and_light_commands_leave_torch_alone(tiny_data, monkeypatch):
    run("dense-ae", 2021, tiny_data(), epochs=1)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    for arguments, unwanted in (
        (["--help"], {"numpy", "rich", "pydantic"}),
        (["run", "--recipe", "dense-ae", "--epochs", 1], {"torch", "scipy", "sklearn"}),
        (["run", "--recipe", "spectral-knn"], {"torch", "sklearn"}),
    ):
        result = command(*arguments)
        assert (result.returncode, "\x1b" in result.stdout) == (0, False)
        assert not unwanted & {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


@pytest.mark.parametrize(
    "arguments",
    [
        "report --year 2020 --year 2023",
        "report --year 2020 --name pump",
        "run --recipe dense-ae --recipe=twfr-gmm",
        "train --seed 1 --seed 2",
        "predict a.wav --csv a.csv --csv b.csv",
    ],
)
def test_no_repeated_option_is_dropped(cli, arguments):
    result = cli(*arguments.split())
    assert (result.code, "is given more than once" in result.err) == (2, True)


def test_one_value_stands_for_a_list_and_a_wrong_type_is_named(tiny_data):
    done = run("twfr-gmm", 2023, tiny_data(2023), machines="fan", settings="features.bands=8").run
    assert (done.name, {machine for machine, _ in scores_of(done)}) == ("twfr-gmm+bands=8", {"fan"})
    for wrong in ({"settings": {"features.bands": 8}}, {"seed": "1"}, {"recipe": ["twfr-gmm"]}, {"data": {"a": 1}}):
        with pytest.raises(UserError, match=f"run: {next(iter(wrong))} must be"):
            run(**wrong)
    with pytest.raises(UserError, match="scorer: missing"):
        run({"features": {"kind": "log-mel"}})
