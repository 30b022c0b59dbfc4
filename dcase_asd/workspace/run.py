"""One system trained with one seed on one data set: its files, and which of them are still up to date."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Group, Part, Section
from dcase_asd.challenge.names import FileKind, file_name
from dcase_asd.data.dataset import Dataset, Scope
from dcase_asd.detection.records import AnyRecord
from dcase_asd.detection.thresholds import Threshold
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.files import digest, fingerprint, locked, remembered_digest, write_atomically
from dcase_asd.support.progress import Progress
from dcase_asd.workspace.format_1 import migrate_model_stamp
from dcase_asd.workspace.model_file import read_model_record
from dcase_asd.workspace.records import ClipNotes, ModelStamp, Stamp, SystemRecord


class SavedModel(NamedTuple):
    path: Path
    digest: str
    scope: Scope
    sections: tuple[Section, ...]
    scores_key: str
    is_current: bool  # False if its training clips have changed since


@dataclass(frozen=True)
class RunFiles:
    """A run's up-to-date CSVs for one part of the data."""

    scores: dict[Group, Path]
    decisions: dict[Group, Path]
    stale: list[Group]  # whose score file is there, but no longer follows from the data and the model


@dataclass(frozen=True)
class Stamps:
    folder: Path

    def save(self, path: Path, content: bytes, made_from: str, **details: ModelStamp | ClipNotes) -> None:
        write_atomically(path, content)
        stamp = Stamp.model_validate({"digest": digest(content), "made_from": made_from} | details)
        write_atomically(self._stamp_path(path), stamp.model_dump_json(exclude_defaults=True))

    def of(self, path: Path) -> Stamp | None:
        """None if the file is missing, or is not the one that was saved."""
        try:
            stamp = Stamp.model_validate_json(self._stamp_path(path).read_bytes())
            return stamp if stamp.digest == remembered_digest(path) else None
        except (FileNotFoundError, ValueError):
            return None

    def is_from(self, path: Path, made_from: str | None) -> bool:
        stamp = self.of(path)
        return stamp is not None and stamp.made_from == made_from

    def _stamp_path(self, path: Path) -> Path:
        # Named by a digest, so that only real score files match anomaly_score_*.
        return self.folder / f"{fingerprint(path.parent.name, path.name)}.json"


@dataclass(frozen=True)
class Run:
    folder: Path
    dataset: Dataset = field(repr=False)
    system: SystemRecord = field(repr=False)
    seed: int

    @property
    def name(self) -> str:
        return self.system.name + (f" (seed {self.seed})" if self.seed else "")

    @contextmanager
    def locked(self, progress: Progress) -> Iterator[None]:
        """Hold this while writing, or while reading files that must belong together."""
        with locked(self.folder, self.name, progress):
            yield

    def saved_models(self) -> dict[Section, SavedModel]:
        """The model of each section, whether it is up to date or not."""
        models = filter(None, map(self._saved_model, sorted(self.folder.glob("models/*.safetensors"))))
        # A shared model may still list a section that has since got a model of its own.
        widest_first = sorted(models, key=lambda model: -model.scope.width)
        return {section: model for model in widest_first for section in model.sections}

    def current_models(self) -> dict[Section, SavedModel]:
        return {section: model for section, model in self.saved_models().items() if model.is_current}

    def lacks_model(self, machines: Sequence[str]) -> UserError:
        return UserError(
            f"{self.name} has no up-to-date model for {listing(machines)}: it is untrained, or its training clips have "
            f"changed. Run: dcase-asd train --recipe {self.system.name} --year {self.dataset.name} --seed {self.seed}"
        )

    def models(self) -> dict[Scope, AnyRecord]:
        """The record of every up-to-date model."""
        paths = {model.scope: model.path for model in self.current_models().values()}
        return {scope: read_model_record(paths[scope]) for scope in sorted(paths, key=lambda scope: scope.name)}

    def thresholds(self) -> dict[Section, Threshold]:
        records = self.models()
        return {section: records[model.scope].thresholds[section] for section, model in self.current_models().items()}

    def csv_path(self, kind: FileKind, part: Part, group: Group) -> Path:
        return self.folder / part / file_name(kind, self.dataset.edition, group)

    def files(self, part: Part) -> RunFiles:
        files, models = RunFiles({}, {}, []), self.current_models()
        for group in self.dataset.test_clips(part):
            path, model = self.csv_path("anomaly_score", part, group), models.get(Section.of(group))
            if model and self.has_csv("anomaly_score", part, group, model):
                files.scores[group] = path
                if self.has_csv("decision_result", part, group, model):
                    files.decisions[group] = self.csv_path("decision_result", part, group)
            elif path.exists():
                files.stale.append(group)
        return files

    def has_csv(self, kind: FileKind, part: Part, group: Group, model: SavedModel) -> bool:
        """Whether the file is what this model gives for the clips as they are now."""
        return self._stamps.is_from(self.csv_path(kind, part, group), self._made_from(kind, part, group, model))

    def save_model(self, content: bytes, stamp: ModelStamp) -> None:
        path = self.folder / "models" / f"{stamp.scope.name}.safetensors"
        earlier = self.saved_models()
        self._stamps.save(path, content, self._training_data(stamp.scope), model=stamp)
        for section in stamp.sections:
            if section in earlier and earlier[section].scope.width < stamp.scope.width:
                earlier[section].path.unlink(missing_ok=True)  # the plan has given its sections to this model

    def save_scores(self, part: Part, group: Group, model: SavedModel, content: bytes, notes: ClipNotes) -> None:
        if not self.has_csv("decision_result", part, group, model):
            # Otherwise the folder would pair new scores with old decisions.
            self.csv_path("decision_result", part, group).unlink(missing_ok=True)
        made_from = self._made_from("anomaly_score", part, group, model)
        self._stamps.save(self.csv_path("anomaly_score", part, group), content, made_from, clips=notes)

    def save_decisions(self, part: Part, group: Group, model: SavedModel, content: bytes) -> None:
        made_from = self._made_from("decision_result", part, group, model)
        self._stamps.save(self.csv_path("decision_result", part, group), content, made_from)

    def clip_notes(self, part: Part, group: Group) -> ClipNotes:
        stamp = self._stamps.of(self.csv_path("anomaly_score", part, group))
        return stamp.clips if stamp else ClipNotes()

    @cached_property
    def _stamps(self) -> Stamps:
        return Stamps(self.folder / "stamps")

    @cached_property
    def _fingerprints(self) -> dict[Scope, str]:
        return {}

    def _training_data(self, scope: Scope) -> str:
        """The fingerprint of the training clips as they are now."""
        if scope not in self._fingerprints:
            self._fingerprints[scope] = self.dataset.training_fingerprint(scope, self.system.inputs)
        return self._fingerprints[scope]

    def _made_from(self, kind: FileKind, part: Part, group: Group, model: SavedModel) -> str:
        """Scores follow from the clips and the model without its thresholds. Decisions follow from the whole model."""
        clips = self.dataset.fingerprint(self.dataset.test_clips(part)[group], self.system.inputs)
        return fingerprint(model.scores_key if kind == "anomaly_score" else model.digest, clips)

    def _saved_model(self, path: Path) -> SavedModel | None:
        stamp = self._stamps.of(path)
        if stamp is None:
            return None
        model = stamp.model or migrate_model_stamp(stamp, read_model_record(path))
        is_current = stamp.made_from == self._training_data(model.scope)
        return SavedModel(path, stamp.digest, model.scope, model.sections, model.scores_key, is_current)
