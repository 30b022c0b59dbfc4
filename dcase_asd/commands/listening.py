"""Judging recordings of any length, window by window. Only a few windows are in memory at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from dcase_asd.challenge.editions import Section
from dcase_asd.data.audio import with_sound
from dcase_asd.data.dataset import Segment
from dcase_asd.data.windowing import LONGEST_CLIP_SECONDS, SEGMENT_SECONDS, Windowing
from dcase_asd.detection.folds import natural_order
from dcase_asd.detection.fusion import Model
from dcase_asd.detection.thresholds import decide
from dcase_asd.monitoring.events import AlarmRule, alarm_rule, find_events
from dcase_asd.monitoring.recordings import Recording, in_batches
from dcase_asd.monitoring.verdicts import Event, Prediction, Window
from dcase_asd.support.progress import SILENT
from dcase_asd.workspace.clips import ClipStages

ALARMS_PER_DAY = 1.0


@dataclass(frozen=True)
class Listener:
    model: Model
    device: str
    alarms_per_day: float = ALARMS_PER_DAY
    _rules: dict[Section, AlarmRule] = field(default_factory=dict)

    def windowing(self, section: Section) -> Windowing:
        records = [detector.record for detector in self.model.detectors_for(section)]
        known = [
            one.usual.windowing for own in records for one in own.sounds if one.usual and Section.of(one) == section
        ]
        return next(iter(known), None) or records[0].windowing or Windowing(SEGMENT_SECONDS, LONGEST_CLIP_SECONDS)

    def segments(self, recording: Recording) -> list[Segment]:
        return recording.segments(self.windowing(Section.of(recording.group)))

    def windows(self, pieces: Sequence[tuple[Recording, Segment]]) -> Iterator[Window]:
        for batch in in_batches(zip((one for one, _ in pieces), with_sound(one for _, one in pieces), strict=True)):
            yield from self.judge(batch, ClipStages(self.device, SILENT))

    def judge(self, pieces: Sequence[tuple[Recording, Segment]], stages: ClipStages) -> Iterator[Window]:
        """For pieces that fit in the memory together."""
        thresholds = self.model.record.thresholds  # built anew at each access
        segments, groups = [segment for _, segment in pieces], [recording.group for recording, _ in pieces]
        for (recording, segment), row in zip(pieces, stages.rows(self.model, segments, groups), strict=True):
            anomalous, threshold, _, cause = decide(row, thresholds[Section.of(recording.group)])
            note = None if cause else row.note
            yield Window(*recording.times(segment), row.score, threshold, anomalous, row.domain, cause, note)

    def prediction(self, recording: Recording, windows: Sequence[Window]) -> Prediction:
        where = (recording.path, recording.group.machine, recording.group.section)
        if len(windows) > 1:
            return self._of_several(Prediction(*where, None, None, None, windows=tuple(windows)), recording)
        start, end, score, threshold, anomalous, domain, cause, note = windows[0]
        if recording.seconds > LONGEST_CLIP_SECONDS and any(one.windowing for one in self.model.record.detectors):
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
