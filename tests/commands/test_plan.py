"""Only the plan decides which model scores which section."""

import shutil
from pathlib import Path

import pytest

from dcase_asd import UserError, predict, prepare, run, score, threshold, train
from tests.helpers import scores_of

LENET = {"epochs": 1, "settings": ["features.bands=32"]}


@pytest.fixture
def one_fan_two_pumps(tiny_data):
    data = tiny_data(2020, machines=["fan", "pump"])
    for clip in [*data.glob("*/fan/*/*id_0[246]*"), *data.glob("*/pump/*/*id_0[46]*")]:
        clip.unlink()
    prepare(2020, data)
    return data


def test_a_model_that_learnt_from_all_machine_types_scores_only_its_own(one_fan_two_pumps):
    train("lenet-mixup", machines=["fan"], **LENET)
    assert {machine for machine, _ in scores_of(score())} == {"fan"}
    assert [one.machine for one in threshold()[1]] == ["fan"]
    with pytest.raises(UserError, match="no up-to-date model for pump"):
        score(machines=["pump"])
    assert [scope.name for scope in run("lenet-mixup", **LENET).run.models()] == ["all-machines", "pump"]


def test_a_model_that_the_plan_has_replaced_no_longer_predicts(one_fan_two_pumps):
    run("lenet-mixup", **LENET)
    for clip in one_fan_two_pumps.glob("*/pump/*/*id_02*"):
        clip.unlink()
    expected = scores_of(run("lenet-mixup", **LENET).run)
    clip = min(one_fan_two_pumps.glob("*/pump/test/*"))
    assert predict(clip)[0].score == expected["pump", clip.name]


@pytest.mark.parametrize("shared_by", ["extends: lenet-mixup", "extends: dense-ae\nmodel_per: edition"])
def test_a_machine_types_own_settings_hold_in_a_shared_model(tiny_data, shared_by):
    exceptions = "machines: {fan: {features.bands: 16, threshold.quantile: 0.5}}"
    Path("mine.yaml").write_text(f"{shared_by}\nfeatures: {{bands: 32}}\n{exceptions}")
    done = run("mine.yaml", 2023, tiny_data(2023), epochs=1).run
    bands = {section: record.feature_size for record in done.models().values() for section in record.thresholds}
    assert bands == {("fan", 0): 16, ("slider", 0): 32}
    assert {key: one.quantile for key, one in done.thresholds().items()} == {("fan", 0): 0.5, ("slider", 0): 0.9}


@pytest.mark.parametrize("by_file", [False, True])
def test_a_clip_of_another_machine_type_or_section_gets_no_score(tiny_data, by_file):
    data = tiny_data(2020, machines=["fan", "valve"])
    done = run("spectral-knn", 2020, data / "dev_data/fan").run
    choice = {"model": done.folder / "models/fan_section_00.safetensors"} if by_file else {}
    clip = min(data.glob("*/valve/test/*id_00*"))
    with pytest.raises(UserError, match="no model for valve, only for fan"):
        predict(clip, **choice)
    with pytest.raises(UserError, match="no model for section 5 of fan"):
        predict(shutil.copy(clip, "id_05_00000000.wav"), **choice)
    assert predict(clip, machine="fan", **choice)[0].machine == "fan"
