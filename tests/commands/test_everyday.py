"""A real valve, recorded, cut and filed as people do it."""

import shutil
import subprocess
import sys

import pytest

from dcase_asd import UserError, predict, prepare, run


@pytest.fixture(scope="module")
def everyday(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("everyday")
    subprocess.run([sys.executable, shared / "make_everyday.py", folder], check=True)
    yield folder
    shutil.rmtree(folder)


def outcome(everyday, name):
    return run("spectral-knn", name, everyday / name, workspace=everyday / "workspace")


def verdicts(everyday, path, **options):
    outcome(everyday, "clean")
    return predict(everyday / path, year="clean", workspace=everyday / "workspace", **options)


def flagged(everyday, name):
    """The normal and the faulty clips."""
    (decisions,) = outcome(everyday, name).decisions
    return decisions.false_alarms[None].flagged, decisions.flagged - decisions.false_alarms[None].flagged


def test_few_normal_and_most_faulty_clips_are_flagged(everyday):
    normal, faulty = flagged(everyday, "clean")
    assert normal <= 6
    assert faulty >= 35


@pytest.mark.parametrize("recorder", ["48k", "offset"])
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


def test_more_gain_is_named_as_level_and_can_be_matched(everyday):
    louder = verdicts(everyday, "recorder/louder/normal")
    assert sum(event.kind == "sound" for one in louder for event in one.events) <= 4  # the nominal 10 %
    assert sum("dB above" in (one.note or "") for one in louder) >= 30
    matched = (verdicts(everyday, path, match_level=True) for path in ("clean/test", "recorder/louder"))
    assert sum(plain.anomalous != other.anomalous for plain, other in zip(*matched, strict=True)) <= 2


def test_a_file_whose_recorder_died_is_read_whole_and_a_broken_copy_has_no_verdict(everyday):
    (whole,), (died,), (cut,) = (
        verdicts(everyday, f"files/{name}") for name in ("whole", "header-not-updated.wav", "cut-rf64.wav")
    )
    assert (died.score, cut.verdict) == (whole.score, "no verdict: sound is missing or damaged")


def test_empty_files_on_a_card_spare_the_others(everyday):
    assert [one.clip.name for one in verdicts(everyday, "files/card") if one.anomalous is None] == [
        "000a.wav",
        "003a.wav",
    ]


@pytest.mark.parametrize("name", ["clean", "long"])
def test_the_two_faults_of_a_long_recording_are_its_events(everyday, name):
    outcome(everyday, name)
    (today,) = predict(everyday / "long-today", year=name, workspace=everyday / "workspace")
    assert [(event.start, event.end) for event in today.events] == [(120, 150), (300, 320)]


@pytest.mark.parametrize(
    ("folder", "named"),
    [
        ("test-copies", "copies"),
        ("labels/negated", "not_ok"),
        ("labels/joined", "FaultySounds"),
        ("labels/unknown", "defekt"),
        ("labels/no-fault", "no_fault"),
    ],
)
def test_what_would_be_learned_or_labelled_wrongly_is_refused_by_name(everyday, folder, named):
    with pytest.raises(UserError, match=named):
        run("spectral-knn", "pump", everyday / folder)


def test_files_with_another_suffix_are_read(everyday):
    assert len(prepare("pump", everyday / "files/other-suffix").clips) == 12
