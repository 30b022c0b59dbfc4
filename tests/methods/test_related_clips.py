"""Clips that share sound are found, and never fitted on while one of them is held out."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import resample_poly

from dcase_asd import UserError, run
from dcase_asd.data.audio import read_audio
from dcase_asd.data.dataset import Segment
from dcase_asd.detection import relations
from dcase_asd.features.profile import EmbeddingProfile, ProfileFeatures, SoundProfile
from tests.helpers import tone, write_audio


def profiles(sounds):
    extract = ProfileFeatures(kind="").extractor("cpu")
    return [SoundProfile.from_matrix(extract(np.asarray(sound, np.float32))) for sound in sounds]


def test_cuts_are_related_exactly_where_they_overlap():
    long = tone(200, 24, noise=0.05)
    cuts = [long[start : start + 64000] for start in range(0, 300_000, 36_001)]
    assert relations.overlaps(profiles(cuts)) == set(pairwise(range(len(cuts))))


@pytest.mark.parametrize("noise", [0.001, 0.01, 0.2])
def test_separate_recordings_of_a_steady_hum_are_not_related(noise):
    separate = profiles(tone(200, 2, noise=noise, seed=seed) for seed in range(150))
    assert relations.copies(separate) | relations.overlaps(separate) | relations.near_twins(separate) == set()


def test_the_same_sound_is_found_at_another_rate_and_in_a_lossy_format():
    sound = tone(200, 10, noise=0.05)
    files = [
        write_audio("a.wav", resample_poly(sound, 3, 1) / 4, 48000),
        write_audio("a.mp3", sound, compression_level=0.3, bitrate_mode="CONSTANT"),
    ]
    found = profiles([sound, *(read_audio(Segment(file))[0] for file in files), tone(200, 10, noise=0.05, seed=1)])
    assert relations.copies(found) == relations.overlaps(found) == {(0, 1), (0, 2), (1, 2)}


def test_numbered_pieces_are_related_by_name_but_a_count_or_a_mode_is_not():
    pieces = [f"take {take}_part{part}.wav" for take in range(6) for part in range(2)]
    assert relations.named_alike(pieces) == {(first, first + 1) for first in range(0, 12, 2)}
    assert relations.named_alike([f"{mode} {number}.wav" for mode in ("slow", "fast") for number in range(6)]) == set()


@pytest.mark.parametrize("recipe", ["spectral-knn", "twfr-gmm"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_pieces_of_one_recording_do_not_vouch_for_each_other(recipe, shuffled):
    random = np.random.default_rng(0)

    def recording():
        """Each has background tones of its own."""
        tones = sum(tone(hertz, 1.5, noise=0) / 10 for hertz in random.uniform(300, 6000, 6))
        return tone(200, 1.5, seed=random.integers(10**9)) + tones

    pieces = [piece for _ in range(31) for piece in np.split(recording(), 3)]
    for number, piece in zip(random.permutation(93) if shuffled else range(93), pieces, strict=True):
        write_audio(f"pieces/train/{number}.wav", piece)
    for number in range(80):
        write_audio(f"pieces/test/normal/{number}.wav", recording()[:8000])
    (outcome,) = run(recipe, "pump", "pieces").decisions
    assert outcome.flagged <= 0.2 * outcome.test_clips == 16


def test_clips_that_all_overlap_give_no_threshold():
    long = tone(200, 6, noise=0.05)
    for number in range(5):
        write_audio(f"cuts/{number}.wav", long[3001 * number :][:80000])
    with pytest.raises(UserError, match="all overlap"):
        run("spectral-knn", "pump", "cuts")


def test_copies_are_found_among_more_clips_than_are_compared_at_once():
    values = np.random.default_rng(0).standard_normal((9000, 1, 20)).astype(np.float32)
    values[-200:] = values[:200]
    assert relations.copies([*map(EmbeddingProfile.of, values)]) == {(n, 8800 + n) for n in range(200)}
