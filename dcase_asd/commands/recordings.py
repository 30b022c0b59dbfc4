"""Taking recordings through a listener: files in batches, and a stream window by window."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Group
from dcase_asd.commands.listening import Listener
from dcase_asd.data.samples import Block
from dcase_asd.data.windowing import LONGEST_CLIP_SECONDS
from dcase_asd.evaluation.explanation.timeline import Overview
from dcase_asd.monitoring.events import EventFinder, Heard
from dcase_asd.monitoring.file_times import in_series, time_in_name
from dcase_asd.monitoring.predictions import Tally, of_series, of_single_window
from dcase_asd.monitoring.stretches import Stretch
from dcase_asd.monitoring.verdicts import Event, Prediction, Window
from dcase_asd.support.errors import UserError
from dcase_asd.support.progress import Progress

_WINDOWS_AT_ONCE = 128
_BYTES_AT_ONCE = 2**26


class Recording(NamedTuple):
    path: Path
    group: Group
    blocks: Iterable[Block] | None = None  # in place of the file's
    overview: Overview | None = None  # to be filled

    @property
    def blank(self) -> Prediction:
        return Prediction(self.path, *self.group[:2], None, None, None, start_time=time_in_name(self.path))


Piece = tuple[Recording, Stretch]


def of_recordings(listener: Listener, recordings: Sequence[Recording], progress: Progress) -> list[Prediction]:
    """In no set order. A file that fails spares the others."""
    heard: dict[Path, list[Heard]] = {one.path: [] for one in recordings}
    errors: dict[Path, UserError | OSError] = {}

    def pieces() -> Iterator[Piece]:
        for number, recording in enumerate(recordings):
            try:
                for stretch in _stretches(listener, recording):
                    if recording.path in errors:
                        break
                    yield recording, stretch
            except (UserError, OSError) as error:
                errors[recording.path] = error
            task.update(number + 1)

    def judge(batch: Sequence[Piece]) -> None:
        try:
            found = listener.judge([(recording.group, stretch) for recording, stretch in batch])
        except UserError as error:
            if len(by_file := [[*own] for _, own in groupby(batch, lambda piece: piece[0].path)]) == 1:
                errors[batch[0][0].path] = error
            for own in by_file if len(by_file) > 1 else ():
                judge(own)
            return
        for (recording, _), one in zip(batch, found, strict=True):
            heard[recording.path].append(one)

    with progress.task("Listening", len(recordings)) as task:
        for batch in _batches(pieces()):
            judge(batch)
    blanks = {one.path: one.blank for one in recordings if one.path not in errors}
    predictions = [failed(path, error) for path, error in errors.items()]
    for series in in_series({path: heard[path][-1].window.end for path in blanks}):
        if len(series) == 1 and len(heard[series[0]]) == 1:
            predictions.append(_of_clip(listener, blanks[series[0]], heard[series[0]][0]))
        else:
            predictions += of_series([blanks[path] for path in series], [heard[path] for path in series], listener.rule)
    return predictions


def of_stream(
    listener: Listener,
    recording: Recording,
    on_window: Callable[[Window], None] | None,
    on_event: Callable[[Event, bool], None] | None,
    keeps_windows: bool,
) -> Prediction:
    finder, tally, kept = EventFinder(listener.rule), Tally(), list[Heard]()
    begun, ended, count = set[tuple[float, str]](), 0, 0

    def announce() -> None:
        nonlocal begun, ended
        news = [(event, True) for event in finder.events[ended:]]
        news += [(event, False) for event in finder.ongoing if (event.start, event.kind) not in begun]
        for event, is_over in news:
            if on_event:
                on_event(event, is_over)
        begun, ended = {(event.start, event.kind) for event in finder.ongoing}, len(finder.events)

    for count, stretch in enumerate(_stretches(listener, recording), 1):
        (heard,) = listener.judge([(recording.group, stretch)])
        tally.add(heard, finder.add(heard))
        if keeps_windows or count == 1:
            kept.append(heard)
        if on_window:
            on_window(heard.window)
        announce()
    finder.finish()
    announce()
    if count == 1:
        return _of_clip(listener, recording.blank, kept[0])
    if keeps_windows:
        return of_series([recording.blank], [kept], listener.rule)[0]
    return tally.verdict(recording.blank, listener.rule, finder.events, is_reached=False)


def failed(path: Path, error: UserError | OSError) -> Prediction:
    cause = f"{path}: {error.strerror}." if isinstance(error, OSError) else str(error)
    return Prediction(path, None, None, None, None, None, cause=cause)


def _of_clip(listener: Listener, blank: Prediction, heard: Heard) -> Prediction:
    prediction = of_single_window(blank, heard)
    if heard.window.end > LONGEST_CLIP_SECONDS and any(one.windowing for one in listener.model.record.detectors):
        return prediction._replace(note="judged as one clip; train the model again to have it judged in windows")
    return prediction


def _stretches(listener: Listener, recording: Recording) -> Iterator[Stretch]:
    for stretch in listener.stretches(recording.path, recording.blocks):
        if recording.overview:
            recording.overview.add(stretch, listener.channels[0])
        yield stretch


def _batches(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    size = 0
    for piece in pieces:
        batch.append(piece)
        size += segment.sound[0].nbytes if (segment := piece[1].segment) and segment.sound else 0
        if len(batch) == _WINDOWS_AT_ONCE or size >= _BYTES_AT_ONCE:
            yield batch
            batch.clear()
            size = 0
    if batch:
        yield batch
