"""`predict`: the scores, the verdict and the events of any recording."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from pathlib import Path

from dcase_asd.challenge.csv_text import csv_bytes
from dcase_asd.challenge.editions import Section
from dcase_asd.commands.listening import ALARMS_PER_DAY, Listener
from dcase_asd.commands.saved_models import ModelChoice, saved_models
from dcase_asd.data.audio import AUDIO_SUFFIXES
from dcase_asd.data.embedding_files import SUFFIX, is_embedding, other_formats
from dcase_asd.data.embedding_trees import require_finished
from dcase_asd.data.layout import walk
from dcase_asd.evaluation.explanation import timeline
from dcase_asd.monitoring.recordings import Recording, checked_format
from dcase_asd.monitoring.verdicts import Prediction, Window
from dcase_asd.support.errors import UserError, bulleted, listing
from dcase_asd.support.files import AnyPath, as_paths, write_atomically
from dcase_asd.support.options import takes
from dcase_asd.support.progress import Progress

_SHORT_FILES_AT_ONCE = 64


@dataclass(frozen=True)
class PredictRequest(ModelChoice):
    clips: AnyPath | Sequence[AnyPath]
    _: KW_ONLY
    csv: AnyPath | None = None
    plot: AnyPath | None = None
    alarms_per_day: float = ALARMS_PER_DAY  # the false events to allow in a day of sound


@takes(PredictRequest)
def predict(request: PredictRequest) -> list[Prediction]:
    """A clip's score is the one that `score` gives. A longer recording is judged in windows of the model's length.

    A file that cannot be scored gets a prediction without a score. Only if that holds for all is it an error.

    :param clips: audio files, or folders of them.
    :param model: a saved model's file, or a folder of them, which needs no workspace.
    :param csv: where to write a row for each window.
    :param plot: where to draw each recording's score over time, as a PNG.
    """
    predictions = _predictions(request)
    if all(one.failed for one in predictions):
        raise failure_of(predictions)
    return predictions


@takes(PredictRequest)
def predict_each(request: PredictRequest) -> list[Prediction]:
    """Like `predict`, but it returns even if no file could be scored."""
    return _predictions(request)


def _predictions(request: PredictRequest) -> list[Prediction]:
    if not request.alarms_per_day > 0:
        raise UserError("--alarms-per-day must be above 0.")
    paths = list(dict.fromkeys(_audio_files(as_paths(request.clips), request.progress)))
    _check_outputs(request, paths)
    saved, predictions, overviews = saved_models(request), {}, {}
    by_file: dict[Path, list[Recording]] = {}
    for path in paths:
        try:
            found = checked_format(path)
            group = saved.group_of(path, request)
            by_file.setdefault(saved.files[Section.of(group)], []).append(Recording(path, group, found))
        except (UserError, OSError) as error:
            predictions[path] = _failed(path, error)
    for recordings in by_file.values():
        listener = Listener(
            saved.load(Section.of(recordings[0].group), request.device), request.device, request.alarms_per_day
        )
        for some in _groups(listener, recordings):
            predictions |= {one.clip: one for one in _sparing_the_others(listener, some, request.progress)}
        for recording in recordings:
            if request.plot and not predictions[recording.path].failed:
                channel = listener.model.detectors_for(Section.of(recording.group))[0].features.channel
                overviews[recording.path] = timeline.overview(recording, channel)
    if request.csv:
        write_atomically(Path(request.csv), csv_bytes(_rows([predictions[path] for path in paths])))
    if request.plot and (drawn := [path for path in paths if path in overviews]):
        picture = timeline.draw_timelines([predictions[path] for path in drawn], [overviews[path] for path in drawn])
        write_atomically(Path(request.plot), picture)
    return [predictions[path] for path in paths]


def predict_with(listener: Listener, recordings: Sequence[Recording], progress: Progress) -> list[Prediction]:
    segments = list(map(listener.segments, recordings))
    pieces = [(recording, segment) for recording, own in zip(recordings, segments, strict=True) for segment in own]
    windows: list[Window] = []
    with progress.task("Listening", len(pieces)) as task:
        for window in listener.windows(pieces):
            windows.append(window)
            task.update(len(windows))
    rest = iter(windows)
    return [listener.prediction(one, [*islice(rest, len(own))]) for one, own in zip(recordings, segments, strict=True)]


def failure_of(predictions: Sequence[Prediction]) -> UserError:
    causes = [str(one.cause) for one in predictions if one.failed]
    headline = f"{len(causes)} of {len(predictions)} files could not be scored:"
    return UserError(causes[0] if len(predictions) == 1 else bulleted(headline, causes))


def _check_outputs(request: PredictRequest, paths: Sequence[Path]) -> None:
    """Before the work, and so that a slip such as `--csv a.wav b.wav` overwrites no recording."""
    for option, given, suffix in (("csv", request.csv, ".csv"), ("plot", request.plot, ".png")):
        if given and Path(given).suffix.lower() != suffix:
            raise UserError(f"--{option} writes a {suffix[1:].upper()} file, so {given} must end with {suffix}.")
    if request.csv and Path(request.csv).name.lower().startswith(("anomaly_score_", "decision_result_")):
        raise UserError(f"{request.csv}: that name is for files in the challenge's format. Choose another.")
    if request.plot and len(paths) > timeline.MAX_RECORDINGS:
        raise UserError(f"--plot draws at most {timeline.MAX_RECORDINGS} recordings, and there are {len(paths):,}.")
    if request.plot and any(map(is_embedding, paths)):
        raise UserError("--plot needs audio, and these are stored embeddings.")


def _groups(listener: Listener, recordings: Sequence[Recording]) -> Iterator[list[Recording]]:
    """Short files go together, which keeps the cores busy. A long one goes alone, so that it is never read twice."""
    short = []
    for recording in recordings:
        if recording.seconds > listener.windowing(Section.of(recording.group)).seconds * _SHORT_FILES_AT_ONCE:
            yield [recording]
        else:
            short.append(recording)
    yield from (short[first : first + _SHORT_FILES_AT_ONCE] for first in range(0, len(short), _SHORT_FILES_AT_ONCE))


def _sparing_the_others(listener: Listener, recordings: Sequence[Recording], progress: Progress) -> list[Prediction]:
    """If the files fail together, as when one lacks a channel, each is tried by itself."""
    try:
        return predict_with(listener, recordings, progress)
    except UserError as error:
        if len(recordings) == 1:
            return [_failed(recordings[0].path, error)]
        return [one for recording in recordings for one in _sparing_the_others(listener, [recording], progress)]


def _failed(path: Path, error: UserError | OSError) -> Prediction:
    cause = f"{path}: {error.strerror}." if isinstance(error, OSError) else str(error)
    return Prediction(path, None, None, None, None, None, cause=cause)


def _rows(predictions: Sequence[Prediction]) -> Iterator[Sequence[str | float | None]]:
    yield "clip", "start", "end", "score", "threshold", "verdict", "event"
    for one in predictions:
        name = str(one.clip)
        if one.failed:
            yield name, None, None, None, None, one.verdict, None
        for window in one.windows:
            inside = (
                n for n, event in enumerate(one.events, 1) if event.start <= window.start <= window.end <= event.end
            )
            yield name, *window[:4], window.verdict, str(next(inside, ""))


def _audio_files(clips: Sequence[Path], progress: Progress) -> Iterator[Path]:
    for given in clips:
        if not given.is_dir():
            yield given
            continue
        files = sorted(entry.path for _, entry in walk(given, None))
        suffixes = AUDIO_SUFFIXES if any(file.lower().endswith(AUDIO_SUFFIXES) for file in files) else SUFFIX
        if suffixes == SUFFIX:
            require_finished(files)
        if others := [file for file in files if not file.lower().endswith(suffixes)]:
            progress.note(f"Left out, {len(others):,} file(s): not in a format that is read ({listing(others, 4)}).")
        if len(others) == len(files):
            raise UserError(f"{given} holds no audio or .npy files.{other_formats(files)}")
        yield from (Path(file) for file in files if file.lower().endswith(suffixes))
