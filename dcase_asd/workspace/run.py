"""One system trained with one seed on one data set: its files, and which of them are still up to date."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from dcase_asd.challenge.editions import Group, Part
from dcase_asd.challenge.names import FileKind, file_name
from dcase_asd.data.dataset import Dataset, Scope, clips_fingerprint
from dcase_asd.errors import UserError, listing
from dcase_asd.files import digest, fingerprint, write_atomically
from dcase_asd.locks import locked
from dcase_asd.progress import Progress
from dcase_asd.scoring.thresholds import Threshold
from dcase_asd.workspace.model_file import read_model_record
from dcase_asd.workspace.records import ModelRecord, SystemRecord
from dcase_asd.yaml_files import Schema


def _scopes(group: Group) -> tuple[Scope, ...]:
    return Scope(group.machine, group.section), Scope(group.machine), Scope()


class Stamp(Schema):
    """What a file was made from. It sits beside the file, and counts only while the file has this digest."""

    digest: str
    made_from: str


@dataclass(frozen=True)
class RunFiles:
    """A run's up-to-date CSVs for one part of the data."""

    scores: dict[Group, Path]
    decisions: dict[Group, Path]
    stale: list[Group]  # whose score file is there, but no longer follows from the data and the model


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

    def model_path(self, scope: Scope) -> Path:
        return self.folder / "models" / f"{scope.name}.safetensors"

    def csv_path(self, kind: FileKind, part: Part, group: Group) -> Path:
        return self.folder / part / file_name(kind, self.dataset.edition, group)

    def training_data(self, scope: Scope) -> str:
        """The fingerprint of the training clips as they are now."""
        if scope not in self._training_data:
            self._training_data[scope] = clips_fingerprint(self.dataset.training_clips(scope))
        return self._training_data[scope]

    def has_model(self, scope: Scope) -> bool:
        return self._model_stamp(scope) is not None

    def model_for(self, group: Group) -> Scope | None:
        """The up-to-date model that scores a group: that of its section, its machine type or all machine types."""
        return next(filter(self.has_model, _scopes(group)), None)

    def trained_machines(self) -> list[str]:
        """The machine types that have a saved model, even if their data has changed since."""
        sections = {Group(clip.machine, clip.section) for clip in self.dataset.clips}
        return sorted({one.machine for one in sections if any(self.model_path(s).exists() for s in _scopes(one))})

    def lacks_model(self, machines: Sequence[str]) -> UserError:
        return UserError(
            f"{self.name} has no up-to-date model for {listing(machines)}: it is untrained, or its training clips have "
            f"changed. Run: dcase-asd train --recipe {self.system.name} --year {self.dataset.name} --seed {self.seed}"
        )

    def models(self) -> dict[Scope, ModelRecord]:
        """Every up-to-date model."""
        groups = {Group(clip.machine, clip.section) for clip in self.dataset.clips}
        scopes = {scope for group in groups if (scope := self.model_for(group))}
        return {scope: read_model_record(self.model_path(scope)) for scope in sorted(scopes, key=lambda s: s.name)}

    def thresholds(self) -> dict[tuple[str, int], Threshold]:
        """By machine type and section."""
        return {
            (calibration.machine, calibration.section): calibration.threshold
            for scope, model in self.models().items()
            for calibration in model.calibrations
            if scope.holds(Group(calibration.machine, calibration.section))
        }

    def files(self, part: Part) -> RunFiles:
        files = RunFiles({}, {}, [])
        for group in self.dataset.test_clips(part):
            scores, decisions = (self.csv_path(kind, part, group) for kind in ("anomaly_score", "decision_result"))
            if not scores.exists():
                continue
            made_from = self._inputs(part, group)
            if made_from is None or not self._is_from(scores, made_from):
                files.stale.append(group)
                continue
            files.scores[group] = scores
            if self._is_from(decisions, made_from):
                files.decisions[group] = decisions
        return files

    def save_model(self, scope: Scope, content: bytes) -> None:
        self._save(self.model_path(scope), content, self.training_data(scope))

    def save_csv(self, kind: FileKind, part: Part, group: Group, content: bytes) -> None:
        made_from = self._inputs(part, group)
        assert made_from is not None, "scores come from an up-to-date model"
        decisions = self.csv_path("decision_result", part, group)
        if kind == "anomaly_score" and not self._is_from(decisions, made_from):
            decisions.unlink(missing_ok=True)  # or the folder would pair new scores with old decisions
        self._save(self.csv_path(kind, part, group), content, made_from)

    @cached_property
    def _training_data(self) -> dict[Scope, str]:
        return {}

    @cached_property
    def _digests(self) -> dict[tuple[Path, int, int, int], str]:
        return {}

    def _inputs(self, part: Part, group: Group) -> str | None:
        """What a group's scores and decisions follow from: the model, which holds the threshold, and the clips."""
        scope = self.model_for(group)
        stamp = None if scope is None else self._model_stamp(scope)
        return fingerprint(stamp.digest, clips_fingerprint(self.dataset.test_clips(part)[group])) if stamp else None

    def _model_stamp(self, scope: Scope) -> Stamp | None:
        stamp = self._stamp(self.model_path(scope))
        return stamp if stamp and stamp.made_from == self.training_data(scope) else None

    def _is_from(self, path: Path, made_from: str) -> bool:
        stamp = self._stamp(path)
        return stamp is not None and stamp.made_from == made_from

    def _stamp_path(self, path: Path) -> Path:
        # Named by a digest, so that only real score files match anomaly_score_*.
        return self.folder / "stamps" / f"{fingerprint(path.parent.name, path.name)}.json"

    def _stamp(self, path: Path) -> Stamp | None:
        try:
            stamp = Stamp.model_validate_json(self._stamp_path(path).read_bytes())
            stat = path.stat()
            version = (path, stat.st_ino, stat.st_size, stat.st_ctime_ns)
            if version not in self._digests:
                self._digests[version] = digest(path.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return stamp if stamp.digest == self._digests[version] else None

    def _save(self, path: Path, content: bytes, made_from: str) -> None:
        write_atomically(path, content)
        stamp = Stamp(digest=digest(content), made_from=made_from)
        write_atomically(self._stamp_path(path), stamp.model_dump_json())
