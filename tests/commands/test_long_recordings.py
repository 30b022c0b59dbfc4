"""Recordings far longer than a clip: training on them, and finding when they sound wrong."""

import csv
import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from dcase_asd import UserError, embed, explain, predict, prepare, run, train
from dcase_asd.data import streamed_audio
from tests.helpers import scores_of, tone, write_audio

SEGMENT = 1  # second


def machine(seconds, seed, faults=(), silences=()):
    sound = tone(200, seconds, seed=seed)
    for start, end in faults:
        sound[start * 16000 : end * 16000] += tone(3000, end - start, noise=0) / 4
    for start, end in silences:
        sound[start * 16000 : end * 16000] = 0
    return sound


@pytest.fixture
def trained():
    write_audio("normal/yesterday.wav", machine(100, 0))
    return run("spectral-knn", "pump", "normal", segment=SEGMENT).run


def times(prediction):
    return [(event.start, event.end) for event in prediction.events]


def test_one_file_is_cut_into_ten_second_segments_without_copies():
    dataset = prepare("pump", write_audio("yesterday.flac", machine(45, 0)))
    assert [(clip.name, clip.seconds) for clip in dataset.clips] == [
        (f"yesterday.flac#t={start}", 10) for start in (0, 10, 20, 30, 35)
    ]
    assert sum(path.stat().st_size for path in Path("dcase-workspace").rglob("*")) < 50_000
    assert [clip.seconds for clip in prepare("pump", "yesterday.flac", segment=0).clips] == [45]


def test_a_long_recording_beside_clips_is_cut_to_their_length():
    for seed, seconds in enumerate((4, 4, 4, 32)):
        write_audio(f"normal/{seed}.wav", machine(seconds, seed))
    assert [clip.seconds for clip in prepare("pump", "normal").clips] == [4] * 11


@pytest.mark.parametrize(("suffix", "rate"), [("wav", 16000), ("flac", 16000), ("caf", 16000), ("wav", 48000)])
def test_events_are_where_the_fault_lasts_and_silence_is_none(trained, suffix, rate):
    from scipy.signal import resample_poly

    sound = machine(60, 1, faults=[(10, 15), (30, 31), (50, 52)], silences=[(20, 26)])
    (today,) = predict(write_audio(f"today.{suffix}", resample_poly(sound, rate // 16000, 1), rate))
    assert len(today.events) == 2  # the single window at 30 s is none
    np.testing.assert_allclose(times(today), [(10, 15), (50, 52)], atol=SEGMENT)
    assert today.anomalous
    assert today.windows[30].anomalous
    assert {(window.anomalous, window.cause) for window in today.windows[20:26]} == {(None, "no signal")}


def test_the_training_recording_is_normal_and_a_silent_one_has_no_verdict(trained):
    own, silent = predict(["normal/yesterday.wav", write_audio("silent.wav", np.zeros(160_000))])
    assert (own.verdict, own.events, len(own.windows)) == ("normal", (), 100)
    assert (silent.verdict, silent.events) == ("no verdict: no signal", ())


def test_a_window_has_the_score_of_the_same_sound_as_a_clip_and_as_a_test_segment(trained):
    sound = machine(5, 1)
    whole, clip = predict([write_audio("test/today.wav", sound), write_audio("clip.wav", sound[32_000:48_000])])
    scores = scores_of(run("spectral-knn", "pump", "normal", test="test", segment=SEGMENT).run)
    assert whole.windows[2].score == clip.score == scores["pump", "test/today.wav#t=2"]
    embed("spectral-knn", output="tree")
    assert len(list(Path("tree").rglob("*.npy"))) == 105


def test_a_sound_that_lasts_a_few_segments_cannot_vouch_for_itself():
    write_audio("normal/yesterday.wav", machine(100, 0, faults=[(42, 47)]))
    (model,) = run("spectral-knn", "pump", "normal", segment=SEGMENT).run.models().values()
    highest = sorted(model.held_out, key=lambda clip: clip.score)[-5:]
    assert {clip.name for clip in highest} == {f"yesterday.wav#t={start}" for start in range(42, 47)}


def test_confirmed_sound_is_learned_by_training_again_and_the_old_model_serves_until_then(trained):
    write_audio("today.wav", machine(10, 1, faults=[(0, 10)]))
    shutil.copy(write_audio("confirmed.wav", machine(30, 2, faults=[(0, 30)])), "normal")
    prepare("pump", "normal", segment=SEGMENT)
    assert times(predict("today.wav")[0]) == [(0, 10)]
    train("spectral-knn")
    assert times(predict("today.wav")[0]) == []


def test_allowing_more_alarms_lowers_the_threshold(trained):
    strict, lax = (predict("normal", alarms_per_day=rate)[0] for rate in (1, 500))
    assert lax.threshold < strict.threshold
    assert 1 < strict.alarms_per_day < lax.alarms_per_day <= 500  # 100 s of sound cannot promise one a day


def test_the_command_writes_json_a_table_and_a_plot_and_can_tell_scripts(trained, cli):
    write_audio("=today.wav", machine(20, 1, faults=[(5, 9)]))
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
    write_audio("today.flac", machine(70, 1, faults=[(5, 6)]))
    assert explain("today.flac").prediction.windows[0].start == 5
    assert explain("today.flac", at="1:02.5").prediction.windows[0].start == 62
    with pytest.raises(UserError, match="ends at 0:01:10"):
        explain("today.flac", at=71)


@pytest.mark.parametrize("suffix", ["wav", "flac", "caf"])
def test_memory_does_not_grow_with_the_length(trained, suffix):
    peaks = []
    for seconds in (300, 900):
        path = write_audio(f"{seconds}.{suffix}", machine(seconds, 1))
        tracemalloc.start()
        predict(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 600 * 16000  # the additional sound is four times that, as floats


@pytest.mark.parametrize("seed", range(5))
def test_any_spans_of_a_compressed_file_equal_its_samples(seed):
    random, path = np.random.default_rng(seed), write_audio("a.flac", machine(20, seed))
    whole, _ = streamed_audio.read(path, 0, None)
    starts = random.integers(len(whole) - 100_000, size=8)
    spans = [(start, start + random.integers(1, 100_000)) for start in (np.sort(starts) if seed % 2 else starts)]
    for (start, stop), (samples, _) in zip(spans, streamed_audio.read_spans(path, spans), strict=True):
        np.testing.assert_equal(samples, whole[start:stop])
