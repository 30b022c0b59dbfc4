"""Judging recordings of any length, window by window. Only a few windows are in memory at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dcase_asd.challenge.editions import Domain, Group, Section
from dcase_asd.data.audio import check_audio, with_sound
from dcase_asd.data.dataset import Segment
from dcase_asd.data.embedding_files import is_embedding, read_embedding
from dcase_asd.data.samples import AudioFormat
from dcase_asd.data.windowing import LONGEST_CLIP_SECONDS, SEGMENT_SECONDS, Windowing
from dcase_asd.detection.folds import natural_order
from dcase_asd.detection.fusion import Model
from dcase_asd.detection.thresholds import NO_SPREAD
from dcase_asd.monitoring.events import AlarmRule, alarm_rule, find_events
from dcase_asd.support.progress import SILENT
from dcase_asd.workspace.clips import ClipStages

ALARMS_PER_DAY = 1.0
_WINDOWS_AT_ONCE = 128
_SECONDS_AT_ONCE = 1280
_DECODED_BYTES_AT_ONCE = 2**26


class Window(NamedTuple):
    start: float  # in seconds
    end: float
    score: float
    threshold: float
    anomalous: bool | None  # None where no verdict can be given
    domain: Domain | None  # whose threshold was used
    cause: str | None  # why there is no verdict
    note: str | None

    @property
    def verdict(self) -> str:
        return _verdict(self.anomalous, self.cause)


class Event(NamedTuple):
    start: float  # in seconds
    end: float
    score: float  # of its highest window


class Prediction(NamedTuple):
    """For several windows, the score is the highest that two in a row reach, and the threshold that of an event."""

    clip: Path
    machine: str | None  # these four are None for a file that could not be scored
    section: int | None
    score: float | None
    threshold: float | None
    anomalous: bool | None  # whether it has an event; None where no verdict can be given
    domain: Domain | None = None  # whose threshold was used
    cause: str | None = None  # why there is no verdict
    note: str | None = None
    windows: tuple[Window, ...] = ()
    events: tuple[Event, ...] = ()
    alarms_per_day: float | None = None  # to expect from a healthy machine; None for a single window

    @property
    def verdict(self) -> str:
        return _verdict(self.anomalous, self.cause)

    @property
    def failed(self) -> bool:
        return self.score is None


def _verdict(anomalous: bool | None, cause: str | None) -> str:
    return f"no verdict: {cause}" if anomalous is None else "anomalous" if anomalous else "normal"


class Recording(NamedTuple):
    path: Path
    group: Group
    format: AudioFormat

    @property
    def seconds(self) -> float:
        return self.format.samples / self.format.rate

    def times(self, segment: Segment) -> tuple[float, float]:
        return segment.start / self.format.rate, (segment.stop or self.format.samples) / self.format.rate


def checked_format(path: Path) -> AudioFormat:
    """A stored embedding counts as a recording without length."""
    if is_embedding(path):
        read_embedding(path)
        return AudioFormat(1, 1, 0)
    return check_audio(path)


@dataclass(frozen=True)
class Listener:
    model: Model
    device: str
    alarms_per_day: float = ALARMS_PER_DAY
    _rules: dict[Section, AlarmRule] = field(default_factory=dict)

    def windowing(self, section: Section) -> Windowing:
        sounds = (one for detector in self.model.detectors_for(section) for one in detector.record.sounds)
        if usual := next((one.usual for one in sounds if Section.of(one) == section), None):
            return usual.windowing
        # A model of format 1 does not say how long its clips were.
        return Windowing(SEGMENT_SECONDS, LONGEST_CLIP_SECONDS if self.model.record.edition.is_challenge else np.inf)

    def segments(self, recording: Recording) -> list[Segment]:
        windowing, (rate, _, samples) = self.windowing(Section.of(recording.group)), recording.format
        return [Segment(recording.path, "", *span) for span in windowing.spans(recording.path, samples, rate)]

    def windows(self, pieces: Sequence[tuple[Recording, Segment]]) -> Iterator[Window]:
        for batch in _batches(zip((one for one, _ in pieces), with_sound(one for _, one in pieces), strict=True)):
            yield from self.judge(batch, ClipStages(self.device, SILENT))

    def judge(self, pieces: Sequence[tuple[Recording, Segment]], stages: ClipStages) -> Iterator[Window]:
        """For pieces that fit in the memory together."""
        thresholds = self.model.record.thresholds  # built anew at each access
        segments, groups = [segment for _, segment in pieces], [recording.group for recording, _ in pieces]
        assessments = stages.assessments(self.model, segments, groups)  # first, so that the audio is read once
        scores = stages.scores(self.model, segments, groups).tolist()
        for (recording, segment), score, assessed in zip(pieces, scores, assessments, strict=True):
            threshold = thresholds[Section.of(recording.group)].of_domain(assessed.domain)
            cause = assessed.no_verdict or (NO_SPREAD if threshold.remark == NO_SPREAD else None)
            anomalous, note = (None, None) if cause else (score > threshold.value, assessed.note)
            yield Window(*recording.times(segment), score, threshold.value, anomalous, assessed.domain, cause, note)

    def prediction(self, recording: Recording, windows: Sequence[Window]) -> Prediction:
        where = (recording.path, recording.group.machine, recording.group.section)
        if len(windows) > 1:
            return self._of_several(Prediction(*where, None, None, None, windows=tuple(windows)), recording)
        start, end, score, threshold, anomalous, domain, cause, note = windows[0]
        if recording.seconds > LONGEST_CLIP_SECONDS and self.model.record.format == 1:
            note = "judged as one clip; train the model again to have it judged in windows"
        events = (Event(start, end, score),) if anomalous else ()
        return Prediction(*where, score, threshold, anomalous, domain, cause, note, tuple(windows), events)

    def _of_several(self, prediction: Prediction, recording: Recording) -> Prediction:
        section, windows = Section.of(recording.group), prediction.windows
        rule, source = self._rule(section), self.model.record.thresholds[section].value
        # A window of the target domain must be as far above its own threshold as one of the source domain.
        scores = np.array([window.score - (window.threshold - source) for window in windows])
        runs = find_events([bool(window.anomalous) for window in windows], (scores > rule.threshold).tolist())
        events = (Event(windows[r[0]].start, windows[r[-1]].end, max(windows[n].score for n in r)) for r in runs)
        judged = np.array([window.anomalous is not None for window in windows])
        pairs, in_a_row = np.minimum(scores[:-1], scores[1:]), judged[:-1] & judged[1:]
        causes = Counter(window.cause for window in windows if window.cause)
        cause = causes.most_common(1)[0][0] if causes else None
        prediction = prediction._replace(threshold=rule.threshold, alarms_per_day=rule.alarms_per_day)
        if not in_a_row.any():
            return prediction._replace(score=float(pairs.max()), cause=cause)
        note = cause and f"{causes.total():,} of {len(windows):,} windows have no verdict, most for this cause: {cause}"
        return prediction._replace(
            score=float(pairs[in_a_row].max()), anomalous=bool(runs), note=note, events=(*events,)
        )

    def _rule(self, section: Section) -> AlarmRule:
        if section not in self._rules:
            record = self.model.record
            own = [one for one in record.held_out if Section.of(one) == section and one.domain != "target"]
            scores = np.array([one.score for one in sorted(own, key=lambda one: natural_order(one.name))])
            threshold, seconds = record.thresholds[section].value, self.windowing(section).seconds
            self._rules[section] = alarm_rule(scores, threshold, seconds, self.alarms_per_day)
        return self._rules[section]


def _batches(pieces: Iterable[tuple[Recording, Segment]]) -> Iterator[list[tuple[Recording, Segment]]]:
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
