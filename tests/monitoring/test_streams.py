"""A recorder's files, a pipe and an array are judged as one file is."""

import json
import subprocess
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from dcase_asd import UserError, predict
from dcase_asd.monitoring.file_times import in_series, time_in_name
from tests.helpers import COMMAND, event_times, hum, write_audio

SOUND = hum(30, faults=[(8, 12)])


@pytest.mark.parametrize(
    "name",
    [
        "20270104_100500",
        "pump 2027-01-04 10.05.00",
        "2027-01-04T10-05-00Z",
        "REC20270104100500_0042",
        "270104_100500",
        "2027_01_04-10h05",
    ],
)
def test_times_are_read_as_recorders_write_them(name):
    assert time_in_name(Path(f"{name}.wav")) == datetime(2027, 1, 4, 10, 5)


@pytest.mark.parametrize("name", ["normal_id_00_00000012", "20271399_100000", "20270104", "section_00_0001"])
def test_other_numbers_are_no_times(name):
    assert time_in_name(Path(f"{name}.wav")) is None


def test_only_one_recorders_files_without_a_pause_are_a_series():
    series = [
        ["20270104/mic1_20270104_235900_001.wav", "20270105/mic1_20270105_000001_002.wav"],
        ["20270104/mic2_20270104_235900_001.wav"],
        ["20270105/mic1_20270105_000500_003.wav"],
        ["other.wav"],
    ]
    found = in_series({Path(name): 60.0 for names in series for name in reversed(names)})
    assert sorted(found) == [list(map(Path, names)) for names in series]


def test_any_number_of_files_gives_one_event_and_one_picture(model, cli):
    for second in range(0, 30, 2):
        write_audio(f"card/20270104_1000{second:02d}.wav", SOUND[second * 16000 :][:32_000])
    result = cli("predict", "card", "--model", model, "--plot", "trend.png", "--json")
    (event,) = [event for clip in json.loads(result.out)["clips"] for event in clip["events"]]
    assert (event["start_time"], event["end_time"]) == ("2027-01-04T10:00:08", "2027-01-04T10:00:12")
    assert Path("trend.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("form", [np.float64, np.float32, np.int16, np.int32, "row"])
def test_an_array_gives_its_files_result(model, form):
    whole = np.round(SOUND * 2**15).astype(np.int16)
    (file,) = predict(write_audio("today.wav", whole), model=model)
    scaled = {np.int16: whole, np.int32: whole.astype(np.int32) << 16, "row": whole[None]}
    (array,) = predict(scaled[form] if form in scaled else (whole / 2**15).astype(form), rate=16000, model=model)
    assert (array.windows, event_times(array)) == (file.windows, [(8, 12)])


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (SOUND, None, "rate"),
        (SOUND.astype(np.int64), 16000, "int64"),
        (SOUND * np.nan, 16000, "NaN"),
        (SOUND[:0], 16000, "too short"),
        (np.ones((9, 9, 9)), 16000, "shaped"),
    ],
)
def test_an_array_that_is_no_sound_is_refused(model, samples, rate, cause):
    with pytest.raises(UserError, match=cause):
        predict(samples, rate=rate, model=model)


def test_a_pipes_event_is_printed_while_the_pipe_is_still_open(model):
    content = write_audio("today.wav", SOUND).read_bytes()
    arguments = [*COMMAND, "predict", "-", "--model", model, "--json", "--fail-on-event"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(content[:40] + b"\xff" * 4 + content[44:])
        process.stdin.flush()
        begins, ends = (json.loads(process.stdout.readline())["event"] for _ in range(2))
        process.stdin.close()
        (clip,) = json.loads(process.stdout.read())["clips"]
    assert (begins["start"], begins["over"], ends["end"], ends["over"]) == (8, False, 12, True)
    assert (process.returncode, len(clip["events"]), clip["windows"]) == (3, 1, [])
