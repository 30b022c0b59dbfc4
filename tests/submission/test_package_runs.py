"""`package` with the workspace's runs."""

import json
import shutil
import zipfile

import pytest
import yaml

from dcase_asd.challenge.editions import EDITIONS
from dcase_asd.commands.evaluate import evaluate
from dcase_asd.commands.package import package
from dcase_asd.commands.prepare import prepare
from dcase_asd.commands.run import run, score, train
from dcase_asd.commands.validate import validate
from dcase_asd.data.layout import SYNTHETIC_MARKER
from dcase_asd.data.synthetic import generate
from dcase_asd.support.errors import UserError
from dcase_asd.support.plugins.loading import load_plugin
from tests.helpers import own_recordings, slow

RECIPE = "spectral-knn"


def meta_of(submission, index=1):
    with zipfile.ZipFile(submission.path) as archive:
        return yaml.safe_load(archive.read(next(n for n in archive.namelist() if n.endswith(f"_{index}.meta.yaml"))))


@pytest.fixture
def audio(desk, tiny_data):
    folder = tiny_data(2024, machines=["fan", "Scanner"], parts=["dev", "eval"])
    prepare(2024, folder)
    return folder


# Until 2022, a whole evaluation set has thousands of clips.
@pytest.mark.parametrize("year", [pytest.param(year, marks=slow if year <= "2022" else ()) for year in EDITIONS])
def test_each_edition_goes_from_audio_to_a_valid_archive(desk, year):
    edition, audio = EDITIONS[year], desk / "audio"
    generate(audio, year, parts=["eval"], training_clips=6, test_clips=None, seconds=0.1)
    generate(audio, year, parts=["dev"], machines=["fan"], training_clips=6, test_clips=8, seconds=0.1)
    (audio / SYNTHETIC_MARKER).unlink()  # which would allow only a rehearsal
    run(RECIPE, year, audio)
    submission = package()
    result = validate(submission.path)
    assert (result.valid, result.edition, result.warnings) == (True, year, ())
    with zipfile.ZipFile(submission.path) as archive:
        csvs = sum(name.endswith(".csv") for name in archive.namelist())
    assert csvs == {"2020": 18, "2021": 84, "2022": 42, "2023": 14, "2024": 18, "2025": 16, "2026": 10}[year]
    assert tuple(meta_of(submission)["results"]["development_dataset"]["fan"]) == edition.result_keys
    assert evaluate(submission.path, ground_truth=audio / "ground_truth", intervals=False).complete


@pytest.mark.parametrize("year", [*(pytest.param(year, marks=slow) for year in (2020, 2021, 2022)), 2023, 2026])
def test_real_recordings_make_a_rehearsal_that_scores_as_its_run(real_data, year):
    data = real_data(year, with_eval=True)
    run(RECIPE, year, data)
    path = package(rehearsal=True).path
    assert (validate(path, rehearsal=True).errors, validate(path).valid) == ((), False)
    packaged, own = (evaluate(paths, ground_truth=data / "ground_truth", intervals=False) for paths in (path, ()))
    assert packaged.systems[0].official_score == own.systems[0].official_score


def test_the_meta_file_tells_the_runs_facts(audio):
    outcome = run(RECIPE)
    meta = meta_of(package(rehearsal=True))
    fan = outcome.leaderboard.systems[0].machines["fan"]
    assert meta["results"]["development_dataset"] == {
        "fan": {key: round(100 * getattr(fan, key), 2) for key in ("auc_source", "auc_target", "pauc")}
    }
    assert meta["system"]["description"] == outcome.run.system.description.model_dump()
    assert meta["system"]["complexity"] == {"total_parameters": 0}
    assert (meta["submission"]["label"], meta["submission"]["name"]) == ("Last_INST_task2_1", RECIPE)


def test_the_meta_file_counts_one_model_and_declares_pretrained_ones(audio, tmp_path):
    record = run("dense-ae", epochs=1).run.folder.with_name("system.json")
    models = {"external_models": ["owner/model", str(tmp_path / "local")]}
    record.write_text(json.dumps(json.loads(record.read_text()) | models))
    system = meta_of(package(rehearsal=True))["system"]
    assert system["complexity"] == {"total_parameters": 269_992}  # the official baseline's, for one machine type
    assert system["external_datasets"] == [
        {"name": "owner/model", "url": "https://huggingface.co/owner/model"},
        {"name": "local", "url": None},
    ]


def test_what_a_plugin_may_use_is_asked_for(audio, desk):
    (desk / "mine.py").write_text(
        "from dcase_asd.features.log_mel import LogMel\nclass Mine(LogMel):\n kind: str = 'mine'"
    )
    load_plugin("mine.py")
    name = run("twfr-gmm", settings=["features.kind=mine"]).run.name
    with pytest.raises(UserError, match=r"(?s)only you know.*data_augmentation: \.\.\..*external_data_usage"):
        package()
    answers = {"data_augmentation": "none", "external_data_usage": "AudioSet"}
    (desk / "team.yaml").write_text(
        (desk / "team.yaml").read_text() + yaml.dump({"systems": {name: {"description": answers}}})
    )
    assert answers.items() <= meta_of(package(rehearsal=True))["system"]["description"].items()


def test_synthetic_and_partial_data_are_refused_without_the_option(audio):
    run(RECIPE)
    with pytest.raises(UserError, match=r"(?s)synthetic.*lacks evaluation clips of 3DPrinter.*add --rehearsal"):
        package()


def test_even_a_rehearsal_needs_scores_and_decisions(audio):
    train(RECIPE)
    with pytest.raises(UserError, match=f"no evaluation scores .* dcase-asd run --recipe {RECIPE}"):
        package(rehearsal=True)
    score(RECIPE)
    with pytest.raises(UserError, match="no decisions for Scanner"):
        package(rehearsal=True)


def test_scores_of_clips_that_have_changed_are_never_packaged(audio):
    run(RECIPE)
    first, second, *_ = (audio / "eval_data/Scanner/test").iterdir()
    shutil.copy(first, second)
    with pytest.raises(UserError, match="out-of-date scores for Scanner"):
        package(rehearsal=True)


def test_runs_are_taken_where_there_is_no_doubt_and_else_named(audio):
    for seed in range(2):
        run(RECIPE, seed=seed)
    train(RECIPE, seed=9)
    assert list(package(rehearsal=True).systems.values()) == [RECIPE, f"{RECIPE} (seed 1)"]
    assert list(package([RECIPE], seed=1, rehearsal=True, overwrite=True).systems.values()) == [f"{RECIPE} (seed 1)"]
    with pytest.raises(UserError, match="named twice"):
        package([RECIPE, RECIPE], rehearsal=True)
    for seed in range(2, 5):
        run(RECIPE, seed=seed)
    with pytest.raises(UserError, match=r"At most 4 .*\(seed 4\)"):
        package(rehearsal=True)


def test_own_recordings_cannot_be_packaged_and_do_not_get_in_the_way(audio):
    prepare("shop", own_recordings())
    run(RECIPE, 2024)
    assert package(rehearsal=True).edition == "2024"
    with pytest.raises(UserError, match="your own recordings"):
        package(year="shop", rehearsal=True)


def test_report_material_needs_no_report_team_or_evaluation_data(tiny_data, cli, tmp_path):
    outcome = run(RECIPE, 2021, tiny_data())
    assert cli("package", "--report-material").code == 0
    texts = {path.name: path.read_text() for path in (tmp_path / "submissions/report-material-2021").iterdir()}
    for suffix in ("tex", "md"):
        assert f"{100 * outcome.leaderboard.systems[0].official_score:.2f}" in texts[f"results.{suffix}"]
        assert "synthetic" in texts[f"results.{suffix}"]
        assert "Acoustic features" in texts[f"systems.{suffix}"]
    assert not list(tmp_path.rglob("*.zip"))
