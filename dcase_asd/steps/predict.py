"""`predict`: the score and the verdict of any recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Group, Section
from dcase_asd.data.audio import AUDIO_SUFFIXES, inspect_audio, refuse_other_formats
from dcase_asd.data.dataset import Segment
from dcase_asd.data.layout import walk
from dcase_asd.detectors.fusion import Model
from dcase_asd.errors import UserError
from dcase_asd.options import takes
from dcase_asd.pipeline.clips import ClipStages
from dcase_asd.steps.saved_models import ModelChoice, saved_models
from dcase_asd.workspace.model_file import load_model

_CLIPS_AT_ONCE = 64


class Prediction(NamedTuple):
    clip: Path
    machine: str
    section: int
    score: float
    threshold: float
    anomalous: bool

    @property
    def verdict(self) -> str:
        return "anomalous" if self.anomalous else "normal"


@dataclass(frozen=True)
class PredictRequest(ModelChoice):
    clips: str | Path | Sequence[str | Path]


@takes(PredictRequest)
def predict(request: PredictRequest) -> list[Prediction]:
    """The scores are those that `score` gives. Nothing is written.

    :param clips: WAV or FLAC files, or folders of them.
    :param model: a saved model's file, or a folder of them, which needs no workspace.
    """
    saved, stages = saved_models(request), ClipStages(request.device, request.progress)
    given = [request.clips] if isinstance(request.clips, str | Path) else request.clips
    paths = list(dict.fromkeys(_audio_files(given)))
    by_file: dict[Path, dict[Path, Group]] = {}
    for path in paths:
        inspect_audio(path)
        group = saved.group_of(path, request)
        by_file.setdefault(saved.files[Section.of(group)], {})[path] = group
    predictions: dict[Path, Prediction] = {}
    for file, groups in by_file.items():
        model, own = load_model(file, request.device), list(groups)
        for first in range(0, len(own), _CLIPS_AT_ONCE):
            some = {path: groups[path] for path in own[first : first + _CLIPS_AT_ONCE]}
            predictions |= {one.clip: one for one in predict_with(model, some, stages)}
    return [predictions[path] for path in paths]


def predict_with(model: Model, groups: dict[Path, Group], stages: ClipStages) -> Iterator[Prediction]:
    scores = stages.scores(model, [Segment(path) for path in groups], list(groups.values()))
    for (path, group), score in zip(groups.items(), scores.tolist(), strict=True):
        threshold = model.record.thresholds[Section.of(group)].value
        yield Prediction(path, group.machine, group.section, score, threshold, score > threshold)


def _audio_files(clips: Sequence[str | Path]) -> Iterator[Path]:
    for given in map(Path, clips):
        if not given.is_dir():
            yield given
            continue
        files = sorted(entry.path for _, entry in walk(given, None))
        refuse_other_formats(files)
        if not (audio := [Path(file) for file in files if file.lower().endswith(AUDIO_SUFFIXES)]):
            raise UserError(f"{given} holds no WAV or FLAC files.")
        yield from audio
