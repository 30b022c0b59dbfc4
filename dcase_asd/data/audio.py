"""Reading audio files: uncompressed ones with libsndfile, which is ten times as fast, and all others with FFmpeg."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from dcase_asd.data import compressed_audio, plain_audio
from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.data.samples import AudioFormat, Samples
from dcase_asd.errors import UserError
from dcase_asd.files import file_digest

AUDIO_SUFFIXES = (*plain_audio.SUFFIXES, *compressed_audio.SUFFIXES)
MAX_SECONDS = 3600
MAX_BYTES = 2**31
MIN_SECONDS = 0.1


class AudioFacts(NamedTuple):
    rate: int
    channels: int
    samples: int
    digest: str


def check_audio(path: Path) -> AudioFormat:
    """Refuses a file that is damaged, incomplete, or outside the limits."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path}: larger than the limit of {MAX_BYTES // 2**30} GiB. Cut it into shorter clips.")
    found = (compressed_audio if _is_compressed(path) else plain_audio).check(path, MAX_SECONDS)
    if found.samples < MIN_SECONDS * found.rate:
        raise UserError(f"{path}: too short; it has {found.samples} samples, and a clip needs {MIN_SECONDS} s.")
    return found


def inspect_audio(path: Path) -> AudioFacts:
    return AudioFacts(*check_audio(path), file_digest(path))


def read_audio(path: Path, start: int = 0, stop: int | None = None, *, centred: bool = False) -> Samples:
    """The samples at 16 kHz, shaped (channels, samples). Full scale is 1. The limits count the file's own samples.

    :param centred: remove any DC offset. It must go before resampling, which would turn it into a click at each end.
    """
    samples, rate = (compressed_audio if _is_compressed(path) else plain_audio).read(path, start, stop)
    if centred:
        samples -= samples.mean(axis=0, dtype=np.float64).astype(np.float32)
    if rate != SAMPLE_RATE:
        import soxr

        samples = soxr.resample(samples, rate, SAMPLE_RATE)
    return samples.T


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() not in plain_audio.SUFFIXES
