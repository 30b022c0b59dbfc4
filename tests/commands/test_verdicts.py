"""A verdict is right, or it is withheld with its cause."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import butter, resample_poly, sosfilt

from dcase_asd import UserError, evaluate, predict, run, threshold
from dcase_asd.challenge.score_files import read_decisions, read_scores
from tests.helpers import own_recordings, scores_of, tone, write_audio

RECORDERS = {
    "louder": (lambda sound: 3 * sound, 16000),
    "quieter": (lambda sound: sound / 2, 16000),
    "offset": (lambda sound: sound + 0.1, 16000),
    "44.1 kHz with an offset": (lambda sound: resample_poly(sound, 441, 160) - 0.2, 44100),
    "48 kHz": (lambda sound: resample_poly(sound, 3, 1), 48000),
}
SOUND = tone(200, seed=70)


def through(recorder, sound):
    change, rate = RECORDERS[recorder]
    return write_audio(f"{recorder}.wav", change(sound), rate, subtype="FLOAT")


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [("spectral-knn", []), ("twfr-gmm", ["features.normalise=true"]), ("dense-ae", ["features.normalise=true"])],
)
def test_an_offset_or_another_rate_changes_no_score(recipe, settings):
    run(recipe, "pump", own_recordings(), epochs=1, settings=settings)
    (plain,) = predict(write_audio("plain.wav", SOUND, subtype="FLOAT"))
    assert plain.note is None
    for recorder in ("offset", "44.1 kHz with an offset", "48 kHz"):
        (one,) = predict(through(recorder, SOUND))
        assert (one.score, one.verdict) == (pytest.approx(plain.score, rel=0.02), plain.verdict)


@pytest.mark.parametrize("recipe", ["spectral-knn", "spectral-fusion", "twfr-gmm"])
@pytest.mark.parametrize("settings", [[], ["features.normalise=true"]])
def test_another_gain_is_an_event_of_its_own_kind_unless_the_level_is_matched(recipe, settings):
    run(recipe, "pump", own_recordings(), settings=settings)
    clips = [through(recorder, SOUND) for recorder in ("louder", "quieter")]
    louder, quieter = predict(clips)
    assert [(one.kind, round(one.decibels * 2)) for one in louder.events + quieter.events] == [
        ("level", 19),
        ("level", -12),
    ]
    assert re.fullmatch(r"its level is 9\.[4-7] dB above that of the training clips", louder.note)
    assert [one.verdict for one in predict(clips, match_level=True)] == ["normal", "normal"]
    (fault,) = predict(through("louder", SOUND + tone(3000, noise=0) / 4), match_level=True)
    assert [event.kind for event in fault.events] == ["sound"]


@pytest.mark.parametrize("recipe", ["dense-ae", "twfr-gmm"])
def test_a_recipe_that_hears_the_recorder_withholds_a_verdict_only_for_another_rate(recipe):
    run(recipe, "pump", own_recordings(), epochs=1)
    plain, offset, resampled = predict(
        [write_audio("plain.wav", SOUND), through("offset", SOUND), through("48 kHz", SOUND)]
    )
    assert (offset.score, offset.verdict) == (pytest.approx(plain.score, rel=0.02), plain.verdict)
    assert re.match("no verdict.*sample rate", resampled.verdict)
    faults = [SOUND + 3 * tone(1500, noise=0), tone(200, noise=0.2), SOUND + tone(7000, noise=0)]
    assert all(
        one.anomalous is not None for one in predict([write_audio(f"{n}.wav", fault) for n, fault in enumerate(faults)])
    )


@pytest.mark.parametrize(
    ("sound", "rate", "cause"),
    [
        (np.zeros(8000), 16000, "no signal"),
        (np.full(8000, 0.3), 16000, "no signal"),
        (np.random.default_rng(0).integers(-1, 2, 8000) / 2**15, 16000, "no signal"),
        (np.r_[SOUND[:4096], np.zeros(3904)], 16000, "no signal during"),
        (SOUND[:2000], 16000, "too short"),
        (resample_poly(SOUND, 1, 2), 8000, "no sound above"),
        (resample_poly(resample_poly(SOUND, 2, 3), 3, 2), 16000, "no sound above"),
        (sosfilt(butter(8, 3000, "high", fs=16000, output="sos"), SOUND), 16000, "no sound below"),
    ],
    ids=["zeros", "constant", "last bit", "dropout", "short", "8 kHz", "once 10.7 kHz", "high-passed"],
)
def test_a_clip_outside_what_the_model_can_judge_gets_no_verdict(cli, sound, rate, cause):
    run("spectral-knn", "pump", own_recordings())
    result = cli("predict", write_audio("recordings/test/odd.wav", sound, rate), "--json")
    (row,) = json.loads(result.out)["clips"]
    assert (result.code, row["anomalous"], cause in row["verdict"]) == (0, None, True)
    assert cause in cli("run", "--recipe", "spectral-knn").out.partition("No verdict")[2]
    (decisions,) = threshold()[0].files("dev").decisions.values()
    assert len(read_decisions(decisions)) == 6


def test_a_model_of_a_narrow_band_judges_that_band_or_gives_no_verdict():
    for number in range(12):
        write_audio(f"phone/{number}.wav", tone(200, rate=8000, seed=number), 8000)
    sound = tone(200, rate=8000, seed=70)
    clips = [write_audio("a.wav", sound, 8000), write_audio("b.wav", resample_poly(sound, 2, 1))]
    for recipe in ("spectral-knn", "twfr-gmm"):
        run(recipe, "pump", "phone")
    narrow, wide = predict(clips, recipe="spectral-knn")
    assert (wide.score, wide.verdict) == (pytest.approx(narrow.score, rel=0.02), narrow.verdict)
    narrow, wide = predict(clips, recipe="twfr-gmm")
    assert (narrow.anomalous is None, "where the band of the training clips has ended" in wide.verdict) == (False, True)


def test_every_test_clip_of_an_edition_gets_a_score_and_a_decision(tiny_data, cli):
    data = tiny_data(2023, machines=["fan"])
    write_audio(min(data.glob("*/fan/test/*")), np.zeros(8000))
    assert "decided all the same" in cli("run", "--recipe", "spectral-knn", "--year", 2023, "--data", data).out
    files = threshold()[0].files("dev")
    assert [len(read_scores(path)) for path in (*files.scores.values(), *files.decisions.values())] == [4, 4]


def test_files_that_fail_are_named_and_spare_the_others(cli):
    folder = own_recordings()
    for clip in folder.rglob("*.wav"):
        write_audio(clip, np.column_stack([soundfile.read(clip)[0]] * 2))
    run("spectral-knn", "pump", folder, settings=["features.channel=1"])
    shutil.copytree(folder / "test/normal", "card")
    shutil.copy("card/0.wav", "card/caf\udce9.wav")
    Path("card/0a.wav").touch()
    Path("card/notes.txt").touch()
    write_audio("card/mono.wav", SOUND)
    result = cli("predict", "card", "gone.wav", "--json")
    assert (result.code, [row["anomalous"] is None for row in json.loads(result.out)["clips"]].count(False)) == (1, 4)
    for named in ("0a.wav: not readable", "mono.wav has 1 channel", "gone.wav: No such file", "notes.txt"):
        assert named in result.err
    assert cli("predict", "card").out.count(".wav") == 4
    with pytest.raises(UserError, match=r"0a\.wav: not readable"):
        predict("card/0a.wav")


@pytest.mark.parametrize("recipe", ["spectral-knn", "dense-ae"])
def test_silent_clips_and_copies_are_named_and_change_no_result(cli, recipe):
    clean = run(recipe, "pump", own_recordings(), epochs=2, workspace="clean").run
    for number, clip in enumerate(sorted(Path("recordings").glob("*.wav"))):
        write_audio(f"recordings/silence {number}.wav", np.random.default_rng(number).integers(-1, 2, 8000) / 2**15)
        write_audio(f"recordings/take {number}.flac", soundfile.read(clip)[0] / 2, subtype="PCM_24")
    printed = cli("run", "--recipe", recipe, "--epochs", 2, "--name", "pump", "--data", "recordings").out
    assert ("12 silent clip(s): silence 0.wav" in printed, "12 copies of other clips" in printed) == (True, True)
    spoilt, _ = threshold()
    assert (scores_of(spoilt), spoilt.thresholds()) == (scores_of(clean), clean.thresholds())


def test_a_silent_channel_is_refused_with_the_setting_for_the_other():
    for number in range(6):
        write_audio(f"stereo/{number}.wav", np.column_stack([np.zeros(8000), tone(200, seed=number)]))
    with pytest.raises(UserError, match=r"Channel 0 is silent.*features\.channel=N"):
        run("twfr-gmm", "pump", "stereo")


@pytest.mark.parametrize("recipe", ["spectral-knn", "twfr-gmm", "dense-ae"])
def test_a_fault_among_the_training_clips_is_named_first(cli, recipe):
    write_audio(own_recordings() / "hum 5.wav", tone(200, seed=5) + tone(3000, noise=0))
    printed = cli("run", "--recipe", recipe, "--name", "pump", "--data", "recordings", "--epochs", 1).out
    assert "to listen to for faults: hum 5.wav" in printed


def test_a_copy_of_a_training_clip_is_refused_as_a_test_clip_and_in_an_edition_named(tiny_data, cli):
    folder = own_recordings()
    for copy, gain in (("same.wav", 1), ("quieter.flac", 0.5)):
        path = write_audio(folder / "test/normal" / copy, soundfile.read(folder / "hum 3.wav")[0] * gain)
        with pytest.raises(UserError, match=f"copies of training clips.*{copy}"):
            run("spectral-knn", "pump", folder)
        path.unlink()
    data = tiny_data(2023, machines=["fan"])
    copied = shutil.copy(min(data.glob("*/fan/train/*")), max(data.glob("*/fan/test/*")))
    result = cli("run", "--recipe", "spectral-knn", "--year", 2023, "--data", data)
    assert (result.code, "are copies of training clips" in result.err, copied.name in result.err) == (0, True, True)


def test_a_false_alarm_rate_can_be_set_without_test_clips_and_is_stated(cli):
    shutil.rmtree(own_recordings() / "test")
    assert cli("run", "--recipe", "spectral-knn", "--name", "pump", "--data", "recordings").code == 0
    for command in ("threshold", "train", "run"):
        result = cli(command, "--recipe", "spectral-knn", "--set", "threshold.quantile=0.99")
        assert (result.code, "expect 7.7% false alarms" in result.out) == (0, True)


@pytest.mark.parametrize(
    ("recipe", "year", "machines"), [("twfr-gmm", 2021, ["fan"]), ("mine.yaml", 2023, ["fan", "valve"])]
)
def test_the_false_alarm_rate_holds_in_the_target_domain(tiny_data, cli, recipe, year, machines):
    Path("mine.yaml").write_text("extends: dense-ae\nnetwork: {hidden: [32]}\ntraining: {learning_rate: 0.1}")
    data = tiny_data(year, machines=machines, training_clips=500, test_clips=120, seconds=0.3, seed=5)
    printed = cli("run", "--recipe", recipe, "--year", year, "--data", data, "--epochs", 20).out
    threshold(recipe, epochs=20, settings=["threshold.per_domain=false"])
    separate, single = sorted(evaluate(intervals=False).systems, key=lambda system: len(system.name))
    assert max(separate.false_alarm_rate_source, separate.false_alarm_rate_target) <= 0.2
    assert single.false_alarm_rate_target > 0.2
    assert f"{100 * separate.false_alarm_rate_target:.1f}" in printed.partition("Decisions")[2]


def test_threshold_shows_what_other_values_would_do_and_takes_one(cli):
    run("spectral-knn", "pump", own_recordings())
    rows = re.findall(r"pump +00 +([\d.]+) +(\d)/3 +(\d)/3", cli("threshold").out.partition("Other thresholds")[2])
    assert (len(rows) > 1, rows[-1][1:]) == (True, ("3", "0"))
    for value, found, false_alarms in rows:
        _, (section,) = threshold("spectral-knn", settings=[f"threshold.value={value}"])
        assert (section.threshold.value, section.flagged) == (float(value), int(found) + int(false_alarms))
