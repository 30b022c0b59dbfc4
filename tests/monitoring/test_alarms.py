"""Faults of a real valve that a monitor must not call normal."""

import shutil
import subprocess
import sys

import pytest
import soundfile

from dcase_asd import predict, run


@pytest.fixture(scope="module")
def alarms(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alarms")
    subprocess.run([sys.executable, shared / "make_alarms.py", folder], check=True)
    for name in ("valve", "taught", "wide", "right-input"):
        run("spectral-knn", name, folder / name / "train", workspace=folder / "workspace")
    yield folder
    shutil.rmtree(folder)


def judged(alarms, path, model=None):
    return predict(alarms / path, year=model or path.partition("/")[0], workspace=alarms / "workspace")


def events(alarms, path):
    return [(one.start, one.end, one.kind, one.channel) for clip in judged(alarms, path) for one in clip.events]


@pytest.mark.parametrize("name", ["valve", "wide", "right-input"])
def test_healthy_sound_is_normal(alarms, name):
    assert judged(alarms, f"{name}/healthy.wav")[0].verdict == "normal"


@pytest.mark.parametrize("seconds", [2, 5, 7.5])
def test_it_is_so_wherever_the_windows_fall(alarms, seconds):
    sound, rate = soundfile.read(alarms / "valve/healthy.wav")
    assert not predict(sound[int(seconds * rate) :], rate=rate, year="valve", workspace=alarms / "workspace")[0].events


@pytest.mark.parametrize(
    ("path", "event"),
    [
        ("valve/one-knock.wav", (60, 70, "sound", 0)),
        ("valve/knock-on-a-border.wav", (60, 70, "sound", 0)),
        ("valve/knock-in-14s.wav", (0, 14, "sound", 0)),
        ("valve/knock-in-16s.wav", (0, 10, "sound", 0)),
        ("valve/minutes-joined.wav", (50, 70, "sound", 0)),
        ("valve/louder-minute.wav", (60, 120, "level", 0)),
        ("wide/squeal.wav", (60, 100, "sound", 0)),
        ("right-input/knocks.wav", (0, 180, "sound", 1)),
    ],
)
def test_a_fault_is_one_event(alarms, path, event):
    assert events(alarms, path) == [event]


def test_each_of_nine_knocks_lies_in_an_event(alarms):
    found = events(alarms, "valve/knocks.wav")
    assert all(any(start <= moment < end for start, end, *_ in found) for moment in range(3, 175, 20))


def test_most_real_faults_are_found_even_after_a_false_alarm_was_taught(alarms):
    plain, taught = (
        sum(any(50 <= one.start < 100 for one in clip.events) for clip in judged(alarms, "valve/sustained", model))
        for model in ("valve", "taught")
    )
    assert plain >= 9
    assert taught >= plain - 1


def test_an_event_crosses_a_recorders_files_and_has_its_time(alarms):
    clips = judged(alarms, "valve/minutes")
    (event,) = [event for clip in clips for event in clip.events]
    assert (str(event.start_time), str(event.end_time)) == ("2027-01-04 10:00:50", "2027-01-04 10:01:10")
    assert [clip.anomalous for clip in clips] == [True, True, False]


def test_a_dead_microphone_has_no_verdict_and_a_script_can_tell(alarms, cli):
    where = ("--name", "valve", "--workspace", alarms / "workspace")
    result = cli("predict", alarms / "valve/microphone-dies.wav", "--fail-on-event", *where)
    assert (result.code, "no verdict" in result.out, "no signal" in result.out) == (4, True, True)
