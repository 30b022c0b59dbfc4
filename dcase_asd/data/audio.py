"""Reading audio files."""

import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.errors import UserError, listing
from dcase_asd.files import digest

AUDIO_SUFFIXES = (".wav", ".flac")
_OTHER_SOUND_FILES = (".aac", ".aif", ".aiff", ".m4a", ".mp3", ".ogg", ".opus", ".wma")
MAX_SECONDS = 3600
MAX_BYTES = 2**31
MIN_SECONDS = 0.1
_MAX_AMPLITUDE = 2.0**31  # some programs save floats on an integer scale; beyond that, power overflows
_UNKNOWN_LENGTH = 0x7FFF0000  # recorders that stream a WAV file declare this much data, or more


class AudioFacts(NamedTuple):
    rate: int
    channels: int
    samples: int
    digest: str


def refuse_other_formats(files: Iterable[str]) -> None:
    """A recording in another format must not drop out unnoticed."""
    if others := [file for file in files if file.lower().endswith(_OTHER_SOUND_FILES)]:
        raise UserError(f"Only WAV and FLAC files are read. Convert or move these: {listing(others)}")


def inspect_audio(path: Path) -> AudioFacts:
    """Check that a file holds usable audio, and fingerprint it."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path}: larger than the limit of {MAX_BYTES // 2**30} GiB. Cut it into shorter clips.")
    content = path.read_bytes()
    try:
        with soundfile.SoundFile(io.BytesIO(content)) as sound:
            _check_header(sound, path)
            # Integer samples in a WAV file cannot be wrong; floats and compressed data can.
            if sound.format == "FLAC" or not sound.subtype.startswith("PCM"):
                for block in sound.blocks(2**18, dtype="float32"):
                    if not np.abs(block).max() <= _MAX_AMPLITUDE:
                        raise UserError(f"{path}: holds samples that are NaN, infinite or absurdly large.")
            return AudioFacts(sound.samplerate, sound.channels, sound.frames, digest(content))
    except soundfile.LibsndfileError as error:
        raise _unreadable(path, error) from error


def read_audio(path: Path, start: int = 0, stop: int | None = None) -> NDArray[np.float32]:
    """The samples at 16 kHz, shaped (channels, samples). Full scale is 1. The limits count the file's own samples."""
    try:
        with soundfile.SoundFile(path) as sound:
            rate, count = sound.samplerate, -1 if stop is None else stop - start
            sound.seek(start)
            if sound.subtype == "PCM_16":  # NumPy converts several times faster than libsndfile
                samples = sound.read(count, dtype="int16", always_2d=True) * np.float32(2**-15)
            else:
                samples = sound.read(count, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise _unreadable(path, error) from error
    if rate != SAMPLE_RATE:
        import soxr

        samples = soxr.resample(samples, rate, SAMPLE_RATE)
    return samples.T


def _check_header(sound: soundfile.SoundFile, path: Path) -> None:
    # libsndfile reads what is left of a cut file, and tells of the loss only in its log.
    cut = re.search(r"^data : (\d+) \(should be (\d+)\)", sound.extra_info, re.M)
    if cut and int(cut[2]) < int(cut[1]) < _UNKNOWN_LENGTH:
        raise UserError(f"{path}: cut short; it has {int(cut[2]):,} of its {int(cut[1]):,} bytes of sound.")
    seconds = sound.frames / sound.samplerate
    if seconds < MIN_SECONDS:
        raise UserError(f"{path}: too short; it has {sound.frames} samples, and a clip needs {MIN_SECONDS} s.")
    if seconds > MAX_SECONDS or sound.frames * sound.channels > MAX_BYTES // 2:
        raise UserError(f"{path}: past the limit of one hour or 2^30 samples. Cut it into shorter clips.")


def _unreadable(path: Path, error: soundfile.LibsndfileError) -> UserError:
    return UserError(f"{path}: not readable as audio ({error.error_string.rstrip('.')}).")
