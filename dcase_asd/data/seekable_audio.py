"""Uncompressed audio and ordinary FLAC, read with libsndfile. Any stretch of such a file can be read by itself."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import soundfile

from dcase_asd.data.dataset import AudioFormat
from dcase_asd.data.samples import Sound, cut_short, require_finite_samples, require_within_limit, unreadable
from dcase_asd.support.errors import UserError
from dcase_asd.support.parallel import threaded_map

SUFFIXES = (".wav", ".wave", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".aifc")

_UNKNOWN_LENGTH = range(0x7FFF0000, 2**32)  # recorders that stream a WAV file declare about this much data
_UNKNOWN_FLAC_LENGTH = 2**63 - 1  # what libsndfile reports for a file that was written to a pipe
_FLAC_SAMPLES_PER_THREAD = 2**20
_LARGEST_STRAY_TAIL = 4096  # bytes
_SAMPLE_BYTES = {"PCM_S8": 1, "PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}

# libsndfile reads what it can of a damaged file, and tells of the damage only in its log.
_WRONG_SIZE = re.compile(r"^ *(?:data|SSND|riff|Riff size) : (\d+) \(should be (\d+)\)", re.M)
_STRAY_BYTES = re.compile(r"Exiting parser|Have 0 marker|Resynching")


def is_flac_of_known_length(path: Path) -> bool:
    with suppress(UserError), _opened(path) as sound:
        return sound.format == "FLAC" and sound.frames != _UNKNOWN_FLAC_LENGTH
    return False


def check(path: Path) -> AudioFormat:
    with _opened(path) as sound:
        log, found = sound.extra_info, AudioFormat(sound.samplerate, sound.channels, sound.frames)
        for declared, present in _WRONG_SIZE.findall(log):
            if int(declared) > int(present) + 8 and int(declared) not in _UNKNOWN_LENGTH:
                raise cut_short(path)
        unread = path.stat().st_size - found.samples * found.channels * _SAMPLE_BYTES.get(sound.subtype, 1)
        if unread > _LARGEST_STRAY_TAIL and _STRAY_BYTES.search(log):
            raise UserError(
                f"{path}: its header covers only {found.samples / found.rate:.3g} s, and {unread:,} more bytes follow. "
                "The recorder probably stopped before it finished the file. Repair it in an audio editor."
            )
        require_within_limit(found.samples / found.rate, path)
        if not sound.subtype.startswith("PCM"):  # integer samples cannot be wrong
            for block in sound.blocks(2**18, dtype="float32"):
                require_finite_samples(block, path)
        if sound.format == "FLAC" and not _decodes_whole(path, found.samples):
            raise UserError(f"{path}: cut short or damaged; not all of its sound can be decoded. Copy it again.")
        return found


def _decodes_whole(path: Path, samples: int) -> bool:
    def decodes_from(start: int) -> bool:
        stop = min(start + _FLAC_SAMPLES_PER_THREAD, samples)
        with suppress(UserError):
            return len(read(path, start, stop)[0]) == stop - start
        return False

    return all(threaded_map(decodes_from, range(0, samples, _FLAC_SAMPLES_PER_THREAD), chunk=1))


def read(path: Path, start: int, stop: int | None) -> Sound:
    with _opened(path) as sound:
        count = (sound.frames if stop is None else stop) - start
        if start:
            sound.seek(start)
        # NumPy converts integers several times faster than libsndfile.
        kind = "int16" if sound.subtype == "PCM_16" else "float32"
        return sound.read(count, dtype=kind, always_2d=True), sound.samplerate


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        with soundfile.SoundFile(os.fsencode(path) if os.name == "posix" else path) as sound:  # a name may not be UTF-8
            yield sound
    except soundfile.LibsndfileError as error:
        raise unreadable(path, error.error_string) from error
