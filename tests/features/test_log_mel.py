import sys

import librosa
import numpy as np
import pytest

from dcase_asd.data.audio import read_audio
from dcase_asd.data.dataset import Segment
from dcase_asd.detection.recipe.loading import load_recipe
from dcase_asd.features.log_mel import LogMel, rank_pool
from dcase_asd.features.sound_views import RANGES
from dcase_asd.features.spectral_views import VIEWS, SpectralViews
from tests.helpers import tone


def by_librosa(samples, features):
    power = librosa.feature.melspectrogram(
        y=samples, sr=16000, n_fft=features.fft_size, win_length=features.window, hop_length=features.hop,
        n_mels=features.bands, pad_mode="constant",
    )  # fmt: skip
    return 10 * np.log10(np.maximum(power.astype(np.float64) + features.offset, sys.float_info.epsilon)).T


@pytest.mark.parametrize("recipe", ["lenet-mixup", "dense-ae", "protopnet"])
def test_real_clips_equal_librosas_within_a_hundredth_of_a_decibel(shared, recipe):
    features = load_recipe(recipe).features
    for path in sorted((shared / "audio").rglob("*.flac"))[::20]:
        samples = read_audio(Segment(path))[0]
        assert np.abs(features.spectrogram(samples) - by_librosa(samples, features)).max() < 0.01


@pytest.mark.parametrize("seconds", [0.1, 0.7, 40])
def test_any_length_equals_librosas(seconds):
    samples = tone(1234, seconds).astype(np.float32)
    assert np.abs(LogMel().spectrogram(samples) - by_librosa(samples, LogMel())).max() < 0.01


def test_a_sines_level_survives_upgrades_of_the_libraries():
    # librosa 0.11's values for the three bands at 1 kHz.
    frame = LogMel().spectrogram(tone(1000, noise=0).astype(np.float32))[8]
    assert frame[41:44] == pytest.approx([17.155, 20.073, 10.304], abs=0.01)


def test_an_offset_of_one_keeps_faint_power():
    samples = tone(1000).astype(np.float32) * 1e-3
    features = LogMel(offset=1.0)
    assert features.spectrogram(samples) == pytest.approx(by_librosa(samples, features), rel=1e-3)


def test_rank_pooling_runs_from_the_mean_to_the_maximum():
    frames = np.array([[1.0], [4.0], [2.0]], np.float32)
    assert rank_pool(frames, (1.0, 0.5, 0.0))[:, 0] == pytest.approx([7 / 3, (4 + 1 + 0.25) / 1.75, 4])


def _most_changed(fault):
    """The view and the range in which a fault stands out most against the differences between normal clips."""
    views = SpectralViews().extractor("cpu")
    last, *normal = (np.random.default_rng(seed).standard_normal(64000).astype(np.float32) * 0.01 for seed in range(9))
    known = np.array(list(map(views, normal)))
    usual = np.linalg.norm(known - known.mean(axis=0), axis=2).mean(axis=0)
    change = np.linalg.norm(views(fault(last).astype(np.float32)) - known.mean(axis=0), axis=1)
    view, frequencies = divmod(int((change / usual).argmax()), RANGES)
    return VIEWS[view], frequencies


def test_each_kind_of_fault_shows_in_its_view():
    time = np.arange(64000) / 16000
    assert _most_changed(lambda noise: noise + 0.003 * np.sin(2 * np.pi * 4500 * time)) == ("steady spectrum", 4)
    assert _most_changed(lambda noise: noise * 1.5)[0] in ("steady spectrum", "peaks", "clicks")
    assert _most_changed(lambda noise: noise + 0.3 * (np.arange(64000) % 16000 == 8000))[0] in ("peaks", "clicks")


def test_the_rhythm_view_hears_a_flutter_but_not_the_microphones_gain():
    noise = np.random.default_rng(0).standard_normal(64000) * 0.01
    flutter = 1 + 0.3 * np.sin(2 * np.pi * 30 * np.arange(64000) / 16000)
    views = SpectralViews().extractor("cpu")
    plain, louder, fluttering = (views((noise * gain).astype(np.float32))[-RANGES:] for gain in (1, 10, flutter))
    assert louder == pytest.approx(plain, abs=0.01)
    assert (fluttering - plain).argmax(axis=1).tolist() == [11] * RANGES  # the rates from 28 to 37 Hz
