"""Recordings of any length, taken a few windows at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Group
from dcase_asd.data.audio import check_audio
from dcase_asd.data.dataset import AudioFormat, Segment
from dcase_asd.data.embedding_files import is_embedding, read_embedding
from dcase_asd.data.windowing import Windowing

_WINDOWS_AT_ONCE = 128
_SECONDS_AT_ONCE = 1280
_DECODED_BYTES_AT_ONCE = 2**26


class Recording(NamedTuple):
    path: Path
    group: Group
    format: AudioFormat | None  # None for a stored embedding, which has no times

    @property
    def seconds(self) -> float:
        return self.times(Segment(self.path))[1]

    def times(self, segment: Segment) -> tuple[float, float]:
        if self.format is None:
            return 0.0, 0.0
        return segment.start / self.format.rate, (segment.stop or self.format.samples) / self.format.rate

    def segments(self, windowing: Windowing) -> list[Segment]:
        if self.format is None:
            return [Segment(self.path)]
        return [
            Segment(self.path, "", *span) for span in windowing.spans(self.path, self.format.samples, self.format.rate)
        ]


def checked_format(path: Path) -> AudioFormat | None:
    if is_embedding(path):
        read_embedding(path)
        return None
    return check_audio(path)


def in_batches(pieces: Iterable[tuple[Recording, Segment]]) -> Iterator[list[tuple[Recording, Segment]]]:
    batch: list[tuple[Recording, Segment]] = []
    seconds, decoded = 0.0, 0
    for recording, segment in pieces:
        batch.append((recording, segment))
        start, end = recording.times(segment)
        seconds, decoded = seconds + end - start, decoded + (segment.sound[0].nbytes if segment.sound else 0)
        if len(batch) == _WINDOWS_AT_ONCE or seconds >= _SECONDS_AT_ONCE or decoded >= _DECODED_BYTES_AT_ONCE:
            yield batch
            batch, seconds, decoded = [], 0.0, 0
    if batch:
        yield batch
