"""Uncompressed audio and ordinary FLAC, read with libsndfile. Any stretch of such a file can be read by itself."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import soundfile

from dcase_asd.data.dataset import AudioFormat
from dcase_asd.data.samples import Block, Sound, cut_short, require_finite_samples, require_within_limit, unreadable
from dcase_asd.support.errors import UserError
from dcase_asd.support.parallel import core_count, threaded_map

SUFFIXES = (".wav", ".wave", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".aifc")

UNKNOWN_LENGTH = range(0x7FFF0000, 2**32)  # recorders that stream a WAV file declare about this much data
_UNKNOWN_FLAC_LENGTH = 2**63 - 1  # what libsndfile reports for a file that was written to a pipe
_SAMPLES_PER_THREAD = 2**20
_MOST_THREADS = 8  # each holds some blocks
_LARGEST_HEADER, _LARGEST_STRAY_TAIL = 1024, 4096  # bytes
_SAMPLE_BYTES = {"PCM_S8": 1, "PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}

# libsndfile reads what it can of a damaged file, and tells of the damage only in its log.
_WRONG_SIZE = re.compile(r"^ *(?:data|SSND|riff|Riff size) : (\d+) \(should be (\d+)\)", re.M)
_STRAY_BYTES = re.compile(r"Exiting parser|Have 0 marker|Resynching")


class Undecodable(Exception):
    """libsndfile cannot get past some damage. FFmpeg can."""


def is_flac_of_known_length(path: Path) -> bool:
    with suppress(UserError), _opened(path) as sound:
        return sound.format == "FLAC" and sound.frames != _UNKNOWN_FLAC_LENGTH
    return False


def check(path: Path) -> AudioFormat:
    with _opened(path) as sound:
        found = AudioFormat(sound.samplerate, sound.channels, sound.frames)
        if _lacking_bytes(sound):
            raise cut_short(path)
        if _goes_on(sound, path):
            raise UserError(
                f"{path}: its header covers only {found.samples / found.rate:.3g} s, and more bytes follow. "
                "The recorder probably stopped before it finished the file. Repair it in an audio editor."
            )
        require_within_limit(found.samples / found.rate, path)
        if not sound.subtype.startswith("PCM"):  # integer samples cannot be wrong
            for block in sound.blocks(2**18, dtype="float32"):
                require_finite_samples(block, path)
        if sound.format == "FLAC" and not _decodes_whole(path, found.samples):
            raise UserError(f"{path}: cut short or damaged; not all of its sound can be decoded. Copy it again.")
        return found


def outgrew_its_header(path: Path) -> bool:
    """As a WAV file does whose recorder was stopped, or that is past the format's 4 GB."""
    with _opened(path) as sound:
        return _goes_on(sound, path)


def blocks(path: Path) -> Iterator[Block]:
    """Raises `Undecodable` where a FLAC file is damaged."""
    with _opened(path) as sound:
        rate, total, step = sound.samplerate, sound.frames, max(1, _SAMPLES_PER_THREAD // sound.channels)
        stated = (total + _lacking_bytes(sound) / _frame_bytes(sound)) / rate
        is_flac = sound.format == "FLAC"
    require_within_limit(total / rate, path)

    def block(start: int) -> Block:
        stop = min(start + step, total)
        with suppress(*([UserError] if is_flac else [])):
            if len(samples := read(path, start, stop)[0]) == stop - start or not is_flac:
                return Block(start / rate, samples, rate)
        raise Undecodable

    starts, last = range(0, total, step), None
    threads = min(core_count(), _MOST_THREADS)
    for last in threaded_map(block, starts, threads=threads, chunk=1) if total > step else map(block, starts):
        if last.samples.dtype.kind == "f":
            require_finite_samples(last.samples, path)
        yield last
    if last and stated > total / rate:
        yield Block(stated, last.samples[:0], rate)


def _lacking_bytes(sound: soundfile.SoundFile) -> int:
    """Some recorders count the header in the size of the data, which is no loss."""
    sizes = [(int(declared), int(present)) for declared, present in _WRONG_SIZE.findall(sound.extra_info)]
    lacking = max((declared - present for declared, present in sizes if declared not in UNKNOWN_LENGTH), default=0)
    return lacking if lacking > _LARGEST_HEADER else 0


def _goes_on(sound: soundfile.SoundFile, path: Path) -> bool:
    unread = path.stat().st_size - sound.frames * _frame_bytes(sound)
    is_wrapped = unread >= 2**31 and sound.format in ("WAV", "WAVEX")
    return is_wrapped or (unread > _LARGEST_STRAY_TAIL and bool(_STRAY_BYTES.search(sound.extra_info)))


def _frame_bytes(sound: soundfile.SoundFile) -> int:
    return sound.channels * _SAMPLE_BYTES.get(sound.subtype, 1)


def _decodes_whole(path: Path, samples: int) -> bool:
    def decodes_from(start: int) -> bool:
        stop = min(start + _SAMPLES_PER_THREAD, samples)
        with suppress(UserError):
            return len(read(path, start, stop)[0]) == stop - start
        return False

    return all(threaded_map(decodes_from, range(0, samples, _SAMPLES_PER_THREAD), chunk=1))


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
