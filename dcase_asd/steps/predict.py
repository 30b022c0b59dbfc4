"""`predict`: the score and the verdict of any recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Domain, Group, Section
from dcase_asd.data.audio import AUDIO_SUFFIXES, check_audio
from dcase_asd.data.dataset import Segment
from dcase_asd.data.embedding_files import SUFFIX, is_embedding, read_embedding
from dcase_asd.data.layout import walk
from dcase_asd.detectors.fusion import Model
from dcase_asd.errors import UserError, bulleted, listing
from dcase_asd.files import as_paths
from dcase_asd.options import takes
from dcase_asd.pipeline.clips import ClipStages
from dcase_asd.progress import Progress
from dcase_asd.scoring.thresholds import NO_SPREAD
from dcase_asd.steps.saved_models import ModelChoice, saved_models
from dcase_asd.workspace.model_file import load_model

_CLIPS_AT_ONCE = 64


class Prediction(NamedTuple):
    clip: Path
    machine: str | None  # these four are None for a file that could not be scored
    section: int | None
    score: float | None
    threshold: float | None
    anomalous: bool | None  # None where no verdict can be given
    domain: Domain | None = None  # whose threshold was used
    cause: str | None = None  # why there is no verdict
    note: str | None = None

    @property
    def verdict(self) -> str:
        if self.anomalous is None:
            return f"no verdict: {self.cause}"
        return "anomalous" if self.anomalous else "normal"

    @property
    def failed(self) -> bool:
        return self.score is None


@dataclass(frozen=True)
class PredictRequest(ModelChoice):
    clips: str | Path | Sequence[str | Path]


@takes(PredictRequest)
def predict(request: PredictRequest) -> list[Prediction]:
    """The scores are those that `score` gives. Nothing is written.

    A file that cannot be scored gets a prediction without a score. Only if that holds for all is it an error.

    :param clips: audio files, or folders of them.
    :param model: a saved model's file, or a folder of them, which needs no workspace.
    """
    predictions = predict_each(**vars(request))
    if all(one.failed for one in predictions):
        raise failure_of(predictions)
    return predictions


@takes(PredictRequest)
def predict_each(request: PredictRequest) -> list[Prediction]:
    saved, stages = saved_models(request), ClipStages(request.device, request.progress)
    paths = list(dict.fromkeys(_audio_files(as_paths(request.clips), request.progress)))
    predictions: dict[Path, Prediction] = {}
    by_file: dict[Path, dict[Path, Group]] = {}
    for path in paths:
        try:
            (read_embedding if is_embedding(path) else check_audio)(path)
            group = saved.group_of(path, request)
            by_file.setdefault(saved.files[Section.of(group)], {})[path] = group
        except (UserError, OSError) as error:
            predictions[path] = _failed(path, error)
    for file, groups in by_file.items():
        model, own = load_model(file, request.device), list(groups)
        for first in range(0, len(own), _CLIPS_AT_ONCE):
            some = {path: groups[path] for path in own[first : first + _CLIPS_AT_ONCE]}
            predictions |= {one.clip: one for one in _sparing_the_others(model, some, stages)}
    return [predictions[path] for path in paths]


def predict_with(model: Model, groups: dict[Path, Group], stages: ClipStages) -> list[Prediction]:
    segments, own_groups = [Segment(path) for path in groups], list(groups.values())
    scores, assessments = stages.scores(model, segments, own_groups), stages.assessments(model, segments, own_groups)
    predictions = []
    for (path, group), score, assessed in zip(groups.items(), scores.tolist(), assessments, strict=True):
        threshold = model.record.thresholds[Section.of(group)].of_domain(assessed.domain)
        cause = assessed.no_verdict or (NO_SPREAD if threshold.remark == NO_SPREAD else None)
        anomalous, note = (None, None) if cause else (score > threshold.value, assessed.note)
        predictions.append(
            Prediction(
                path, group.machine, group.section, score, threshold.value, anomalous, assessed.domain, cause, note
            )
        )
    return predictions


def failure_of(predictions: Sequence[Prediction]) -> UserError:
    causes = [str(one.cause) for one in predictions if one.failed]
    headline = f"{len(causes)} of {len(predictions)} files could not be scored:"
    return UserError(causes[0] if len(predictions) == 1 else bulleted(headline, causes))


def _sparing_the_others(model: Model, groups: dict[Path, Group], stages: ClipStages) -> list[Prediction]:
    """If the files fail together, as when one lacks a channel, each is tried by itself."""
    try:
        return predict_with(model, groups, stages)
    except UserError as error:
        if len(groups) == 1:
            return [_failed(next(iter(groups)), error)]
        return [one for path, group in groups.items() for one in _sparing_the_others(model, {path: group}, stages)]


def _failed(path: Path, error: UserError | OSError) -> Prediction:
    cause = f"{path}: {error.strerror}." if isinstance(error, OSError) else str(error)
    return Prediction(path, None, None, None, None, None, cause=cause)


def _audio_files(clips: Sequence[Path], progress: Progress) -> Iterator[Path]:
    for given in clips:
        if not given.is_dir():
            yield given
            continue
        files = sorted(entry.path for _, entry in walk(given, None))
        suffixes = AUDIO_SUFFIXES if any(file.lower().endswith(AUDIO_SUFFIXES) for file in files) else SUFFIX
        if others := [file for file in files if not file.lower().endswith(suffixes)]:
            progress.note(f"Left out, {len(others):,} file(s): not in a format that is read ({listing(others, 4)}).")
        if len(others) == len(files):
            raise UserError(f"{given} holds no audio files.")
        yield from (Path(file) for file in files if file.lower().endswith(suffixes))
