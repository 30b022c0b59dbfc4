"""Recordings far longer than a clip: training on them, and finding when they sound wrong."""

import csv
import json
import re
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from dcase_asd import UserError, embed, explain, predict, prepare, run, train
from dcase_asd.data import streamed_audio
from tests.helpers import event_times, hum, scores_of, slow, write_audio

SEGMENT = 1  # second


@pytest.fixture
def trained():
    write_audio("normal/yesterday.wav", hum(100, 0))
    return run("spectral-knn", "pump", "normal", segment=SEGMENT).run


def test_one_file_is_cut_into_ten_second_segments_without_copies():
    dataset = prepare("pump", write_audio("yesterday.flac", hum(45, 0)))
    assert [(clip.name, clip.seconds) for clip in dataset.clips] == [
        (f"yesterday.flac#t={start}", 10) for start in (0, 10, 20, 30, 35)
    ]
    assert sum(path.stat().st_size for path in Path("dcase-workspace").rglob("*")) < 50_000
    assert [clip.seconds for clip in prepare("pump", "yesterday.flac", segment=0).clips] == [45]


def test_a_long_recording_beside_clips_is_cut_to_their_length():
    for seed, seconds in enumerate((4, 4, 4, 32)):
        write_audio(f"normal/{seed}.wav", hum(seconds, seed))
    assert [clip.seconds for clip in prepare("pump", "normal").clips] == [4] * 11


@pytest.mark.parametrize(("suffix", "rate"), [("wav", 16000), ("flac", 16000), ("caf", 16000), ("wav", 48000)])
def test_events_are_where_the_fault_lasts_and_silence_is_none(trained, suffix, rate):
    from scipy.signal import resample_poly

    sound = hum(60, 1, faults=[(10, 15), (30, 31), (50, 52)])
    sound[20 * 16000 : 26 * 16000] = 0
    (today,) = predict(write_audio(f"today.{suffix}", resample_poly(sound, rate // 16000, 1), rate))
    assert event_times(today) == [(10, 15), (30, 31), (50, 52)]
    assert today.anomalous
    (lost,) = [window for window in today.windows if window.anomalous is None]
    assert (round(lost.start), round(lost.end), lost.cause) == (20, 26, "no signal")


def test_the_training_recording_is_normal_and_a_silent_one_has_no_verdict(trained):
    own, silent = predict(["normal/yesterday.wav", write_audio("silent.wav", np.zeros(160_000))])
    assert (own.verdict, own.events, len(own.windows)) == ("normal", (), 100)
    assert (silent.verdict, silent.events) == ("no verdict: no signal", ())


def test_a_window_has_the_score_of_the_same_sound_as_a_clip_and_as_a_test_segment(trained):
    sound = hum(5, 1)
    whole, clip = predict([write_audio("test/today.wav", sound), write_audio("clip.wav", sound[32_000:48_000])])
    scores = scores_of(run("spectral-knn", "pump", "normal", test="test", segment=SEGMENT).run)
    assert whole.windows[2].score == clip.score == scores["pump", "test/today.wav#t=2"]
    embed("spectral-knn", output="tree")
    assert len(list(Path("tree").rglob("*.npy"))) == 105


def test_a_sound_that_lasts_a_few_segments_cannot_vouch_for_itself():
    write_audio("normal/yesterday.wav", hum(100, 0, faults=[(42, 47)]))
    (model,) = run("spectral-knn", "pump", "normal", segment=SEGMENT).run.models().values()
    highest = sorted(model.held_out, key=lambda clip: clip.score)[-5:]
    assert {clip.name for clip in highest} == {f"yesterday.wav#t={start}" for start in range(42, 47)}


def test_confirmed_sound_is_learned_by_training_again_and_the_old_model_serves_until_then(trained):
    write_audio("today.wav", hum(10, 1, faults=[(0, 10)]))
    shutil.copy(write_audio("confirmed.wav", hum(30, 2, faults=[(0, 30)])), "normal")
    prepare("pump", "normal", segment=SEGMENT)
    assert event_times(predict("today.wav")[0]) == [(0, 10)]
    train("spectral-knn")
    assert event_times(predict("today.wav")[0]) == []


def test_training_says_what_the_model_can_promise_and_how_that_changed(cli):
    write_audio("normal/yesterday.wav", hum(30, 0))
    first = cli("run", "--recipe", "spectral-knn", "--name", "pump", "--data", "normal", "--segment", SEGMENT).err
    write_audio("normal/today.wav", hum(60, 1))
    promise = re.search(r"one window above .* a day", first)[0]
    assert f"Before this training: {promise}" in cli("train", "--recipe", "spectral-knn").err


def test_a_given_threshold_is_what_windows_must_pass(trained, cli):
    write_audio("today.wav", hum(20, 1, faults=[(5, 9)]))
    (plain,) = predict("today.wav")
    assert cli("threshold", "--set", f"threshold.value={2 * plain.events[0].score}").code == 0
    (name,) = [path.name for path in Path("dcase-workspace/runs/pump").glob("*value*")]
    (raised,) = predict("today.wav", recipe=name)
    assert (raised.verdict, raised.windows[0].threshold) == ("normal", 2 * plain.events[0].score)


def test_the_command_writes_json_a_table_and_a_plot_and_can_tell_scripts(trained, cli):
    write_audio("=today.wav", hum(20, 1, faults=[(5, 9)]))
    result = cli("predict", "=today.wav", "--json", "--csv", "out.csv", "--plot", "out.png")
    (clip,) = json.loads(result.out)["clips"]
    assert [(event["start"], event["end"]) for event in clip["events"]] == [(5, 9)]
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [float(row["score"]) for row in rows] == [window["score"] for window in clip["windows"]]
    assert [row["start"] for row in rows if row["event"]] == ["5.0", "6.0", "7.0", "8.0"]
    assert rows[0]["clip"] == "'=today.wav"
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")
    event, none = cli("predict", "=today.wav", "--fail-on-event"), cli("predict", "normal", "--fail-on-event")
    assert (result.code, event.code, none.code) == (0, 3, 0)
    assert "0:00:05 to 0:00:09" in event.out


@pytest.mark.parametrize("option", ["csv", "plot"])
def test_an_output_cannot_replace_a_recording(trained, option):
    with pytest.raises(UserError, match="must end with"):
        predict("normal", **{option: "normal/yesterday.wav"})


def test_explain_takes_a_moment_or_else_the_worst_window(trained):
    write_audio("today.flac", hum(70, 1, faults=[(5, 6)]))
    assert explain("today.flac").prediction.windows[0].start == 5
    assert explain("today.flac", at="1:02.5").prediction.windows[0].start == 62
    with pytest.raises(UserError, match="ends at 0:01:10"):
        explain("today.flac", at=71)


@pytest.mark.parametrize("suffix", ["wav", pytest.param("flac", marks=slow), pytest.param("caf", marks=slow)])
def test_memory_does_not_grow_with_the_length(trained, suffix):
    peaks = []
    for seconds in (300, 900):
        path = write_audio(f"{seconds}.{suffix}", hum(seconds, 1))
        tracemalloc.start()
        predict(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 600 * 16000  # the additional sound is four times that, as floats


@pytest.mark.parametrize("seed", range(5))
def test_any_spans_of_a_compressed_file_equal_its_samples(seed):
    random, path = np.random.default_rng(seed), write_audio("a.flac", hum(20, seed))
    whole, _ = streamed_audio.read(path, 0, None)
    starts = random.integers(len(whole) - 100_000, size=8)
    spans = [(start, start + random.integers(1, 100_000)) for start in (np.sort(starts) if seed % 2 else starts)]
    for (start, stop), (samples, _) in zip(spans, streamed_audio.read_spans(path, spans), strict=True):
        np.testing.assert_equal(samples, whole[start:stop])
