"""`predict`: the score and the verdict of any recording."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Group
from dcase_asd.data.audio import AUDIO_SUFFIXES, inspect_audio, refuse_other_formats
from dcase_asd.data.layout import walk
from dcase_asd.detectors.model import Model, require_finite
from dcase_asd.errors import UserError
from dcase_asd.features.base import Features
from dcase_asd.features.cache import FeatureSet, extract
from dcase_asd.progress import SILENT, Progress
from dcase_asd.steps.saved_models import saved_models
from dcase_asd.workspace.store import Workspace, WorkspaceLike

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


def predict(
    clips: str | Path | Sequence[str | Path],
    *,
    model: str | Path | None = None,
    recipe: str | Path | None = None,
    year: int | str | None = None,
    seed: int | None = None,
    machine: str | None = None,
    section: int | None = None,
    device: str = "auto",
    workspace: WorkspaceLike = None,
    progress: Progress = SILENT,
) -> list[Prediction]:
    """The scores are those that `score` gives. Nothing is written.

    :param clips: WAV or FLAC files, or folders of them.
    :param model: a saved model's file, or a folder of them, which needs no workspace.
    """
    saved = saved_models(model, recipe, year, seed, Workspace(workspace), progress)
    paths = list(dict.fromkeys(_audio_files([clips] if isinstance(clips, str | Path) else clips)))
    by_file: dict[Path, dict[Path, Group]] = {}
    for path in paths:
        inspect_audio(path)
        group = saved.group_of(path, machine, section)
        by_file.setdefault(saved.files[group.machine, group.section], {})[path] = group
    predictions: dict[Path, Prediction] = {}
    for file, groups in by_file.items():
        loaded, own = Model.load(file, device), list(groups)
        for first in range(0, len(own), _CLIPS_AT_ONCE):
            some = own[first : first + _CLIPS_AT_ONCE]
            predictions |= {one.clip: one for one in predict_with(loaded, {p: groups[p] for p in some}, progress)}
    return [predictions[path] for path in paths]


def predict_with(model: Model, groups: dict[Path, Group], progress: Progress) -> Iterator[Prediction]:
    paths = list(groups)
    scores = model.score(partial(features_of, paths, model.device, progress), list(groups.values()), progress)
    require_finite(scores, paths, model.recipe.name)
    for (path, (machine, section, _)), score in zip(groups.items(), scores.tolist(), strict=True):
        threshold = model.thresholds[machine, section].value
        yield Prediction(path, machine, section, score, threshold, score > threshold)


def features_of(paths: Sequence[Path], device: str, progress: Progress, features: Features) -> FeatureSet:
    return FeatureSet.of(list(extract(features, paths, device, progress)))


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
