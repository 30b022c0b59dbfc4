"""From a recording's blocks to the windows that are judged, and the stretches that are lost."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dcase_asd.data.audio import is_lossy, require_long_enough
from dcase_asd.data.dataset import Segment
from dcase_asd.data.samples import Block, as_floats
from dcase_asd.data.windowing import Windowing, require_short_enough
from dcase_asd.monitoring.usual_sound import NO_SIGNAL

LOST = "sound is missing or damaged"

_DROPOUT_SECONDS = 0.016  # of zeros on every channel
_MARGIN_SECONDS = 0.15  # on both sides of a break, over which a codec or a resampler smears it
_SHORTEST_REST_SECONDS = 0.05  # that gets a window of its own
_ROUNDING_SECONDS = 0.001


class Stretch(NamedTuple):
    start: float  # in seconds
    end: float
    segment: Segment | None  # with its sound; None where there is none to judge
    cause: str | None = None


def stretches(path: Path, blocks: Iterable[Block], windowing: Windowing, *, has_gaps: bool) -> Iterator[Stretch]:
    """They cover the recording. A window never spans a break, and the last before one ends with the sound.

    :param has_gaps: whether digital silence is part of the usual sound, and so no break.
    """
    rest, head = iter(blocks), []
    for block in rest:
        head.append(block)
        if block.end > windowing.whole_up_to + _ROUNDING_SECONDS:
            break
        require_short_enough(path, block.end)
    else:
        require_long_enough(path, sum(len(block.samples) for block in head), head[0].rate if head else 1)
        if all(map(_follows, head, head[1:])):
            yield _window(path, _joined(head), is_whole=True)
            return
    cutter = _Cutter(path, windowing.seconds, is_lossy(path))
    everything = chain((head.pop(0) for _ in range(len(head))), rest)
    for block, is_silent in ((block, False) for block in everything) if has_gaps else _with_dropouts(everything):
        yield from cutter.take(block, is_silent)
    yield from cutter.finish()


class _Cutter:
    def __init__(self, path: Path, seconds: float, is_padded: bool) -> None:
        """:param is_padded: whether a codec may have added near-silence at the recording's ends."""
        self.path, self.seconds = path, seconds
        self.margin = min(_MARGIN_SECONDS, seconds / 8)
        self.run: list[Block] = []  # unbroken sound, from the start of the last window
        self.padding = self.margin if is_padded else 0.0
        self.covered = self.padding  # seconds that have been handed on
        self.next_start = 0.0  # of a window
        self.end, self.cause = 0.0, LOST

    def take(self, block: Block, is_silent: bool) -> Iterator[Stretch]:
        if self.run and (is_silent or not _follows(self.run[-1], block)):
            yield from self._end_run(self.margin)
        self.end = block.end
        if is_silent:
            self.cause = NO_SIGNAL
            if block.end - self.covered > 60 * self.seconds:  # so that a stream tells of it while it lasts
                yield from self._lost_until(block.end)
        elif len(block.samples):
            if not self.run:
                self.next_start = block.start + (self.margin if block.start else self.padding)
            self.run.append(block)
            while block.end >= self.next_start + self.seconds + self.margin:
                yield from self._window_at(self.next_start)

    def finish(self) -> Iterator[Stretch]:
        if self.run:
            yield from self._end_run(self.padding)
        if self.covered == self.padding:  # too little was whole for any window
            yield Stretch(0.0, self.end, None, self.cause)
        elif self.end - self.covered > self.padding + _SHORTEST_REST_SECONDS:
            yield from self._lost_until(self.end)

    def _end_run(self, margin: float) -> Iterator[Stretch]:
        end, first = self.run[-1].end - margin, min(self.next_start, self.run[0].start + self.margin)
        if end >= self.next_start + self.seconds - _ROUNDING_SECONDS:
            yield from self._window_at(self.next_start)
        if end - self.covered > _SHORTEST_REST_SECONDS and end - self.seconds >= first - self.margin:
            yield from self._window_at(max(end - self.seconds, self.run[0].start))
        elif self.covered <= self.next_start < end - self.seconds / 2:  # the model decides whether it is too short
            yield from self._window_at(self.next_start, end)
        self.run, self.cause = [], LOST

    def _window_at(self, start: float, end: float | None = None) -> Iterator[Stretch]:
        yield from self._lost_until(start)
        sound = _joined(self.run)
        first = round((start - sound.start) * sound.rate)
        count = round((end - start if end else self.seconds) * sound.rate)
        yield _window(self.path, window := sound.between(first, first + count))
        self.run, self.covered = [sound.between(first)], window.end
        # After a break the windows return to the places that they would have had without it.
        length = round(self.seconds * sound.rate) / sound.rate
        self.next_start = ((start + _ROUNDING_SECONDS) // length + 1) * length

    def _lost_until(self, moment: float) -> Iterator[Stretch]:
        if moment > self.covered + _ROUNDING_SECONDS:
            yield Stretch(round(self.covered, 6), round(moment, 6), None, self.cause)
            self.covered = moment


def _with_dropouts(blocks: Iterable[Block]) -> Iterator[tuple[Block, bool]]:
    """The same sound, with each dropout as a block of its own."""
    held = None  # zeros at the end of the last block, which the next may make a dropout
    for given in blocks:
        block = _joined([held, given]) if held and _follows(held, given) else given
        if held and block is given:
            yield held, False
        least, held = max(2, int(_DROPOUT_SECONDS * block.rate)), None
        probes = np.count_nonzero(block.samples[:: least // 2], axis=1) == 0
        if not ((probes[:-1] & probes[1:]).any() or (len(probes) and not block.samples[-1].any())):
            yield block, False
            continue
        runs = np.flatnonzero(np.diff(~block.samples.any(axis=1), prepend=False, append=False)).reshape(-1, 2)
        done, size = 0, len(block.samples)
        for first, stop in runs[(np.diff(runs)[:, 0] >= least) | (runs[:, 1] == size)].tolist():
            if first > done:
                yield block.between(done, first), False
            if stop - first >= least:
                yield block.between(first, stop), True
            else:
                held = block.between(first)
            done = stop
        if done < size:
            yield block.between(done), False
    if held:
        yield held, False


def _follows(one: Block, other: Block) -> bool:
    is_alike = (one.rate, one.samples.shape[1]) == (other.rate, other.samples.shape[1])
    return is_alike and abs(other.start - one.end) < _ROUNDING_SECONDS


def _joined(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    if len({block.samples.dtype for block in blocks}) > 1:  # FFmpeg has taken over from libsndfile
        blocks = [block._replace(samples=as_floats(block.samples)) for block in blocks]
    return blocks[0]._replace(samples=np.concatenate([block.samples for block in blocks]))


def _window(path: Path, sound: Block, *, is_whole: bool = False) -> Stretch:
    first = round(sound.start * sound.rate)
    stop = None if is_whole else first + len(sound.samples)
    segment = Segment(path, "", first, stop, sound=(sound.samples.copy(), sound.rate), rate=sound.rate)
    return Stretch(round(sound.start, 6), round(sound.end, 6), segment)
