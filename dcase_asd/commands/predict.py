"""`predict`: the scores, the verdict and the events of any recording."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from io import BufferedReader
from numbers import Real
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from dcase_asd.challenge.csv_text import csv_bytes
from dcase_asd.challenge.editions import Section
from dcase_asd.commands.listening import Listener
from dcase_asd.commands.recordings import Recording, failed, of_recordings, of_stream
from dcase_asd.commands.saved_models import ModelChoice, saved_models
from dcase_asd.data.audio import AUDIO_SUFFIXES, array_blocks, read_stream
from dcase_asd.data.embedding_files import SUFFIX, is_embedding, other_formats
from dcase_asd.data.embedding_trees import require_finished
from dcase_asd.data.layout import walk
from dcase_asd.data.samples import Block
from dcase_asd.evaluation.explanation.timeline import MOST_TIMELINES, Overview, draw_timelines
from dcase_asd.monitoring.alarm_rule import ALARMS_PER_DAY
from dcase_asd.monitoring.verdicts import Event, Prediction, Predictions, Window
from dcase_asd.support.errors import UserError, bulleted, listing
from dcase_asd.support.files import AnyPath, as_paths, write_atomically
from dcase_asd.support.options import takes
from dcase_asd.support.progress import Progress

STANDARD_INPUT, SAMPLES = Path("-"), Path("samples")
_RATES = (1000, 768_000)


@dataclass(frozen=True)
class PredictRequest(ModelChoice):
    clips: AnyPath | Sequence[AnyPath] | NDArray[Any]
    _: KW_ONLY
    rate: int | None = None  # of an array of samples
    csv: AnyPath | None = None
    plot: AnyPath | None = None
    alarms_per_day: float = ALARMS_PER_DAY  # the false events to allow in a day of sound
    match_level: bool = False  # judge the sound at the level of the training clips
    # For standard input: called with each window, with each event as it begins, and again when it is over (True).
    on_window: Callable[[Window], None] | None = None
    on_event: Callable[[Event, bool], None] | None = None


@takes(PredictRequest)
def predict(request: PredictRequest) -> list[Prediction]:
    """A clip's score is the one that `score` gives. A longer recording is judged in windows of the model's length.

    A file that cannot be scored gets a prediction without a score. Only if that holds for all is it an error.

    :param clips: audio files or folders of them, "-" for WAV on standard input, or an array of samples with `rate`.
    :param model: a saved model's file, or a folder of them, which needs no workspace.
    :param csv: where to write a row for each window.
    :param plot: where to draw the score over time, as a PNG.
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
    sources = _sources(request)
    _check_outputs(request, [*sources])
    saved, predictions = saved_models(request), {}
    by_section: dict[Section, list[Recording]] = {}
    for path, blocks in sources.items():
        try:
            group = saved.group_of(path, request)
            overview = Overview() if request.plot and len(sources) <= MOST_TIMELINES else None
            by_section.setdefault(Section.of(group), []).append(Recording(path, group, blocks, overview))
        except UserError as error:
            predictions[path] = failed(path, error)
    for section, recordings in by_section.items():
        model = saved.load(section, request.device)
        listener = Listener(model, section, request.device, request.alarms_per_day, request.match_level)
        if recordings[0].path == STANDARD_INPUT:
            keeps_windows = bool(request.csv or request.plot)
            found = [of_stream(listener, recordings[0], request.on_window, request.on_event, keeps_windows)]
        else:
            found = of_recordings(listener, recordings, request.progress)
        predictions |= {one.clip: one for one in found}
    in_order = Predictions(predictions[path] for path in sources)
    if request.csv:
        write_atomically(Path(request.csv), csv_bytes(_rows(in_order)))
    if request.plot and (drawn := [one for one in in_order if not one.failed]):
        overviews = {one.path: one.overview for own in by_section.values() for one in own if one.overview}
        write_atomically(Path(request.plot), draw_timelines(drawn, overviews))
    return in_order


def _sources(request: PredictRequest) -> dict[Path, Iterable[Block] | None]:
    """Each recording's name, with its sound unless it is a file."""
    clips, rate = request.clips, request.rate
    if isinstance(clips, np.ndarray) and clips.dtype.kind not in "OU":
        if not (isinstance(rate, Real) and _RATES[0] <= rate <= _RATES[1]):
            raise UserError("An array of samples needs their rate in Hz, such as rate=48000.")
        return {SAMPLES: array_blocks(SAMPLES, clips, round(rate))}
    if rate is not None:
        raise UserError("rate goes with a NumPy array of samples. A file tells its own.")
    paths = as_paths(clips.tolist() if isinstance(clips, np.ndarray) else clips)
    if STANDARD_INPUT not in paths:
        return dict.fromkeys(_audio_files(paths, request.progress))
    if len(paths) > 1 or sys.stdin.isatty():
        raise UserError("'-' reads WAV from a pipe, and goes with no file: arecord -f cd | dcase-asd predict -")
    return {STANDARD_INPUT: read_stream(STANDARD_INPUT, cast("BufferedReader", sys.stdin.buffer))}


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
    if request.plot and any(map(is_embedding, paths)):
        raise UserError("--plot needs audio, and these are stored embeddings.")


def _rows(predictions: Sequence[Prediction]) -> Iterator[Sequence[str | float | None]]:
    yield "clip", "start", "end", "score", "threshold", "verdict", "event", "kind", "channel", "time"
    for one in predictions:
        name = str(one.clip)
        if one.failed:
            yield name, None, None, None, None, one.verdict, None, None, None, None
        for window in one.windows:
            number, kind = window.event or ("", None)
            time = (one.start_time + timedelta(seconds=window.start)).isoformat() if one.start_time else None
            yield name, *window[:4], window.verdict, str(number), kind, str(window.channel), time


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
