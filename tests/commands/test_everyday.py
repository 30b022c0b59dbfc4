"""A real valve, recorded, cut and filed as people do it."""

import shutil
import subprocess
import sys

import pytest

from dcase_asd import predict, run


@pytest.fixture(scope="module")
def everyday(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("everyday")
    subprocess.run([sys.executable, shared / "make_everyday.py", folder], check=True)
    yield folder
    shutil.rmtree(folder)


def outcome(everyday, name):
    return run("spectral-knn", name, everyday / name, workspace=everyday / "workspace")


def verdicts(everyday, path):
    outcome(everyday, "clean")
    return predict(everyday / path, year="clean", workspace=everyday / "workspace")


def flagged(everyday, name):
    """The normal and the faulty clips."""
    (decisions,) = outcome(everyday, name).decisions
    return decisions.false_alarms[None].flagged, decisions.flagged - decisions.false_alarms[None].flagged


def test_few_normal_and_most_faulty_clips_are_flagged(everyday):
    normal, faulty = flagged(everyday, "clean")
    assert normal <= 6
    assert faulty >= 35


@pytest.mark.parametrize("recorder", ["48k", "louder", "offset"])
def test_another_recorder_gets_the_same_verdicts(everyday, recorder):
    pairs = zip(verdicts(everyday, "clean/test"), verdicts(everyday, f"recorder/{recorder}"), strict=True)
    assert sum(plain.anomalous != other.anomalous for plain, other in pairs) <= 2


@pytest.mark.parametrize(("recorder", "cause"), [("8k", "no sound above 3."), ("one-second", "too short")])
def test_half_the_band_or_a_tenth_of_the_length_gets_no_verdict(everyday, recorder, cause):
    assert all(cause in one.verdict for one in verdicts(everyday, f"recorder/{recorder}"))


def test_halves_of_one_recording_do_not_lower_the_threshold(everyday):
    assert flagged(everyday, "halves")[0] <= 16


@pytest.mark.parametrize("name", ["two-formats", "some-silent"])
def test_copies_and_silence_spoil_nothing(everyday, name):
    assert flagged(everyday, name) == flagged(everyday, "clean")


def test_the_two_faulty_training_clips_are_among_those_named(everyday):
    (model,) = outcome(everyday, "some-faulty").run.models().values()
    assert {"train/040.wav", "train/041.wav"} <= set(model.sounds[0].most_unusual)
