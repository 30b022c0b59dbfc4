"""Judging the stretches of recordings with one section's model. Only a few are in memory at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from dcase_asd.challenge.editions import Group, Section
from dcase_asd.data.audio import read_blocks
from dcase_asd.data.dataset import Segment
from dcase_asd.data.embedding_files import is_embedding, read_embedding
from dcase_asd.data.samples import Block, as_floats
from dcase_asd.data.windowing import LONGEST_CLIP_SECONDS, SEGMENT_SECONDS, Windowing
from dcase_asd.detection.folds import natural_order
from dcase_asd.detection.fusion import Model
from dcase_asd.detection.table import Row
from dcase_asd.detection.thresholds import Threshold, ThresholdRule, decide
from dcase_asd.monitoring.alarm_rule import ALARMS_PER_DAY, AlarmRule, alarm_rule
from dcase_asd.monitoring.events import Heard, is_clearly_off
from dcase_asd.monitoring.stretches import Stretch, stretches
from dcase_asd.monitoring.usual_sound import DC_OFFSET, Level, UsualSound
from dcase_asd.monitoring.verdicts import Window
from dcase_asd.support.progress import SILENT
from dcase_asd.workspace.clips import ClipStages

_TRIED_GAINS = (0, 1, -1, 1.7, -1.7)  # around the measured one, in units of its doubt
_LEAST_DECIBELS = 0.5  # that are worth a word, or a second score


@dataclass(frozen=True)
class Listener:
    model: Model
    section: Section
    device: str
    alarms_per_day: float = ALARMS_PER_DAY
    match_level: bool = False

    @cached_property
    def windowing(self) -> Windowing:
        stored = self.model.detectors_for(self.section)[0].record.windowing
        return self._usual.windowing if self._usual else stored or Windowing(SEGMENT_SECONDS, LONGEST_CLIP_SECONDS)

    @cached_property
    def rule(self) -> AlarmRule:
        held_out = [one for one in self.model.record.held_out if Section.of(one) == self.section]
        source = [one for one in held_out if one.domain != "target"] or held_out
        scores = np.array([one.score for one in sorted(source, key=lambda one: natural_order(one.name))])
        is_chosen = self._threshold.rule == "given" or self._threshold.quantile > ThresholdRule().quantile
        floor = self._threshold.value if is_chosen else None
        return alarm_rule(
            scores, self.model.small_change(self.section), self.windowing.seconds, self.alarms_per_day, floor
        )

    def stretches(self, path: Path, blocks: Iterable[Block] | None = None) -> Iterator[Stretch]:
        """:param blocks: in place of the file's."""
        if is_embedding(path):
            read_embedding(path)
            return iter([Stretch(0.0, 0.0, Segment(path))])
        has_gaps = not self._usual or self._usual.has_gaps
        return stretches(path, read_blocks(path) if blocks is None else blocks, self.windowing, has_gaps=has_gaps)

    def judge(self, pieces: Sequence[tuple[Group, Stretch]]) -> list[Heard]:
        """For stretches that fit in the memory together."""
        groups = [group for group, _ in pieces]
        segments = {n: self.with_every_channel(one.segment) for n, (_, one) in enumerate(pieces) if one.segment}
        rows = self._rows(segments, groups)
        centred = {n: _centred(segments[n]) for n, row in rows.items() if row.no_verdict == DC_OFFSET}
        segments, rows = segments | centred, rows | self._rows(centred, groups)
        best = dict(rows)
        for shift in _TRIED_GAINS:
            gains = {n: own for n, row in rows.items() if (own := self._gains_to_try(row, best[n].score, shift))}
            tried = self._rows({n: self._without(segments[n], own) for n, own in gains.items()}, groups)
            best |= {n: row._replace(levels=gains[n]) for n, row in tried.items() if row.score < best[n].score}
        return [self._heard(stretch, rows.get(n), best.get(n)) for n, (_, stretch) in enumerate(pieces)]

    def _heard(self, stretch: Stretch, row: Row | None, sound: Row | None) -> Heard:
        """:param sound: its row at the gain that makes it most normal."""
        start, end, _, cause = stretch
        if row is None or sound is None:
            return Heard(Window(start, end, None, self._threshold.value, None, None, cause, None))
        is_measured = any(abs(one.decibels) > 2 * _LEAST_DECIBELS for one in row.levels)
        levels = (one for one in (row if is_measured else sound).levels if abs(one.decibels) > _LEAST_DECIBELS)
        level = max(levels, key=lambda one: (one.beyond, abs(one.decibels)), default=None)
        shown = row._replace(score=sound.score) if self.match_level else row
        anomalous, threshold, _, cause, _ = decide(shown, self._threshold)
        note = (
            str(level)
            if level and not cause and (level.beyond > _LEAST_DECIBELS or sound.score <= threshold < row.score)
            else None
        )
        level = None if self.match_level else level
        if level and not row.no_verdict and is_clearly_off(level):
            anomalous, cause = True, None
        window = Window(start, end, shown.score, threshold, anomalous, row.domain, cause, note, sound.channel)
        lift = threshold - self._threshold.value
        return Heard(window, None if cause and cause != row.unheard else sound.score, level, lift)

    def _gains_to_try(self, row: Row, best: float, shift: float) -> tuple[Level, ...]:
        """None unless they could change the verdict: `best` is the lowest score so far."""
        if (
            row.no_verdict
            or best <= min(self._threshold.value, self.rule.floor)
            or (shift and best > 2 * self.rule.far - self.rule.floor)
        ):
            return ()
        gains = tuple(one._replace(decibels=one.decibels + shift * one.doubt) for one in row.levels)
        steps = (shift * one.doubt if shift else one.decibels for one in row.levels)
        return gains if any(abs(step) > _LEAST_DECIBELS for step in steps) else ()

    def _without(self, segment: Segment, gains: Sequence[Level]) -> Segment:
        """Channels that a detector hears together keep their balance."""
        assert segment.sound
        samples = as_floats(segment.sound[0])
        heard = [detector.features.channel_numbers for detector in self.model.detectors_for(self.section)]
        decibels = {n: level.decibels for level in gains for own in heard if own[0] == level.channel for n in own}
        for channel, gain in (decibels | {level.channel: level.decibels for level in gains}).items():
            samples[:, channel] *= np.float32(10 ** (-gain / 20))
        return segment._replace(sound=(samples, segment.sound[1]))

    def _rows(self, segments: dict[int, Segment], groups: Sequence[Group]) -> dict[int, Row]:
        rows = ClipStages(self.device, SILENT).rows(self.model, [*segments.values()], [groups[n] for n in segments])
        return dict(zip(segments, rows, strict=True))

    def with_every_channel(self, segment: Segment) -> Segment:
        """A channel that the recording lacks is a silent one, so that the others are still judged."""
        if segment.sound is None or not self.channels[0] < segment.sound[0].shape[1] <= self.channels[-1]:
            return segment
        samples, rate = segment.sound
        return segment._replace(sound=(np.pad(samples, ((0, 0), (0, self.channels[-1] + 1 - samples.shape[1]))), rate))

    @cached_property
    def channels(self) -> list[int]:
        return sorted(detector.features.channel_number for detector in self.model.detectors_for(self.section))

    @cached_property
    def _threshold(self) -> Threshold:
        return self.model.record.thresholds[self.section]

    @cached_property
    def _usual(self) -> UsualSound | None:
        sounds = (detector.sound_of(self.section) for detector in self.model.detectors_for(self.section))
        return next((sound.usual for sound in sounds if sound and sound.usual), None)


def _centred(segment: Segment) -> Segment:
    assert segment.sound
    samples = as_floats(segment.sound[0])
    return segment._replace(
        sound=(samples - samples.mean(axis=0, dtype=np.float64).astype(np.float32), segment.sound[1])
    )
