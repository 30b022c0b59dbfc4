"""Where a recording is cut into stretches of the length that a model knows."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import rows_by_section
from dcase_asd.data.dataset import Clip
from dcase_asd.support.errors import UserError

SEGMENT_SECONDS = 10.0  # as in the challenge
LONGEST_CLIP_SECONDS = 30.0  # a longer training recording is cut
MAX_WHOLE_SECONDS = 3600  # of sound that is held in memory at once

_LONGER_THAN_USUAL = 1.5
_ROUNDING_SECONDS = 0.001
_LEAST_REMAINDER = 1 / 8  # of a window
_FEWEST_CLIPS_FOR_A_LENGTH = 3

Span = tuple[int, int | None]  # a segment's start and stop, in the file's own samples


class Windowing(NamedTuple):
    seconds: float
    whole_up_to: float  # a recording of at most this many seconds is not cut

    @classmethod
    def of(cls, training_seconds: Sequence[float]) -> "Windowing":
        usual = statistics.median_low(training_seconds)
        return cls(usual, max(_LONGER_THAN_USUAL * usual, *training_seconds))

    def spans(self, path: Path, samples: int, rate: int) -> list[Span]:
        """Windows that follow each other. A last one ends with the recording, if more than a little is left."""
        if samples / rate <= self.whole_up_to + _ROUNDING_SECONDS:
            require_short_enough(path, samples / rate)
            return [(0, None)]
        length = round(self.seconds * rate)
        starts = list(range(0, samples - length + 1, length))
        if samples % length > _LEAST_REMAINDER * length:
            starts.append(samples - length)
        return [(start, start + length) for start in starts]


def require_short_enough(path: Path, seconds: float) -> None:
    if seconds > MAX_WHOLE_SECONDS:
        raise UserError(f"{path}: it would be taken as one clip, and is past the limit of one hour for that.")


def cut_into_segments(clips: Sequence[Clip], folders: Sequence[Path], seconds: float | None) -> list[Clip]:
    """A user's recordings as clips of one length in each section. No audio is copied.

    :param seconds: the length that the user asked for; 0 leaves every recording whole.
    """
    cut: list[Clip] = []
    for rows in rows_by_section(clips).values():
        training = [clips[row] for row in rows if clips[row].split == "train"]
        tests = [clips[row] for row in rows if clips[row].split != "train"]
        windowing = _for_training(training, seconds)
        training = [segment for clip in training for segment in _segments(clip, folders, windowing)]
        if training and seconds != 0:
            windowing = Windowing.of([clip.seconds for clip in training])
        cut += [segment for clip in tests for segment in _segments(clip, folders, windowing)] + training
    return cut


def _for_training(clips: Sequence[Clip], seconds: float | None) -> Windowing:
    if seconds is not None:
        return Windowing.of([seconds or float("inf")])
    short = [clip.seconds for clip in clips if clip.seconds <= LONGEST_CLIP_SECONDS]
    usual = statistics.median_low(short) if len(short) >= _FEWEST_CLIPS_FOR_A_LENGTH else SEGMENT_SECONDS
    return Windowing(usual, LONGEST_CLIP_SECONDS)


def _segments(clip: Clip, folders: Sequence[Path], windowing: Windowing) -> list[Clip]:
    """A segment is named as a media fragment is: day.wav#t=120 starts at 120 s."""
    return [
        clip._replace(name=f"{clip.name}#t={round(start / clip.audio.rate, 3):.10g}", start=start, stop=stop)
        if stop
        else clip
        for start, stop in windowing.spans(folders[clip.source] / clip.path, clip.audio.samples, clip.audio.rate)
    ]
