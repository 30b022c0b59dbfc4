"""The spectral recipes hear every channel and the whole band of one's own recordings."""

import numpy as np
import pytest
import soxr

from dcase_asd import explain, predict, run
from tests.helpers import hum, tone, write_audio


def train(sound, rate, recipe="spectral-knn"):
    write_audio("normal/yesterday.wav", sound, rate)
    return run(recipe, "pump", "normal", segment=1).run


def events(sound, rate):
    return [(one.start, one.end, one.kind, one.channel) for one in predict(sound, rate=rate)[0].events]


@pytest.mark.parametrize(
    ("rate", "hertz"),
    [
        (16_000, 7600),
        (22_050, 9000),
        (48_000, 11_000),
        (48_000, 22_500),
        (96_000, 30_000),
        (96_000, 45_000),
        (192_000, 38_000),
    ],
)
def test_a_squeal_anywhere_in_the_band_is_an_event(rate, hertz):
    train(hum(30, 0, rate=rate), rate)
    sound = hum(20, rate=rate)
    assert events(sound, rate) == []
    sound[5 * rate : 8 * rate] += tone(hertz, 3, rate, noise=0) / 4
    assert events(sound, rate) == [(5, 8, "sound", 0)]


@pytest.mark.parametrize("recipe", ["spectral-knn", "spectral-fusion"])
def test_an_event_names_its_channel(recipe):
    train(np.c_[hum(30, 0), np.zeros(480_000), hum(30, 2) / 3], 16000, recipe)
    sound = np.c_[hum(20, 3, faults=[(2, 4)]), np.zeros(320_000), hum(20, 4, faults=[(12, 15)]) / 3]
    assert events(sound, 16000) == [(2, 4, "sound", 0), (12, 15, "sound", 2)]
    assert "channel 2" in explain(write_audio("today.wav", sound), at=13).sentence


def test_a_lost_channel_bars_normal_but_not_an_event():
    train(np.c_[hum(30, 0), hum(30, 2)], 16000)
    for healthy, faulty in (
        (hum(20), hum(20, faults=[(5, 8)])),
        (np.c_[np.zeros(320_000), hum(20)], np.c_[np.zeros(320_000), hum(20, faults=[(5, 8)])]),
    ):
        assert "no signal (channel" in predict(healthy, rate=16000)[0].cause
        assert [event[:2] for event in events(faulty, 16000)] == [(5, 8)]


@pytest.mark.parametrize(
    ("rate", "verdict"), [(44_100, "normal"), (96_000, "normal"), (16_000, "part of the band is missing")]
)
def test_another_rate_changes_no_verdict_as_long_as_it_holds_the_band(rate, verdict):
    train(hum(30, 0, rate=48_000), 48_000)
    assert verdict in predict(soxr.resample(hum(20, rate=48_000), 48_000, rate), rate=rate)[0].verdict


def test_an_empty_upper_band_raises_nothing_at_any_rate_or_depth():
    train(soxr.resample(hum(30, 0), 16_000, 48_000), 48_000)
    assert predict(soxr.resample(hum(20), 16_000, 48_000), rate=48_000)[0].verdict == "normal"


def test_a_recipe_that_is_bound_to_one_channel_and_16_khz_says_so(cli):
    write_audio("normal/yesterday.wav", np.c_[hum(12, 0, rate=48_000), hum(12, 1, rate=48_000)], 48_000)
    said = [
        cli("run", "--recipe", recipe, "--name", "pump", "--data", "normal", "--segment", 1).err
        for recipe in ("twfr-gmm", "spectral-knn")
    ]
    assert "hears only channel 0 (of 2) and only up to 8 kHz (of 24)" in said[0]
    assert "hears only" not in said[1]
