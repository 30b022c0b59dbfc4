"""One system trained with one seed on one data set: its files, and which of them are still up to date."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dcase_asd.challenge.editions import Domain, Group, Part, Section
from dcase_asd.challenge.names import FileKind, file_name
from dcase_asd.challenge.score_files import read_scores, scores_csv
from dcase_asd.data.dataset import Dataset, Scope
from dcase_asd.detection.recipe.schema import FolderMember, SystemMember, with_seeds
from dcase_asd.detection.records import AnyRecord, Tuning
from dcase_asd.detection.table import Row, Rows
from dcase_asd.detection.thresholds import Decision, Threshold, decide
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.files import digest, fingerprint, locked, remembered_digest, write_atomically
from dcase_asd.support.progress import Progress
from dcase_asd.workspace.members import FinishedMember, OutsideMember, RunMember
from dcase_asd.workspace.migrations import upgrade
from dcase_asd.workspace.migrations.formats import FORMAT
from dcase_asd.workspace.model_file import read_model_record
from dcase_asd.workspace.records import ClipNotes, ModelStamp, Stamp, SystemRecord

if TYPE_CHECKING:
    from dcase_asd.workspace.store import Workspace


class SavedModel(NamedTuple):
    path: Path
    digest: str
    scope: Scope
    sections: tuple[Section, ...]
    scores_key: str
    is_current: bool  # False if its training clips or its members have changed since
    tuning: Tuning | None


@dataclass(frozen=True)
class RunFiles:
    """A run's up-to-date CSVs for one part of the data."""

    scores: dict[Group, Path]
    decisions: dict[Group, Path]
    stale: list[Group]  # whose score file is there, but no longer follows from the data and the model


@dataclass(frozen=True)
class Stamps:
    folder: Path
    trusts_times: bool = False  # a model that has not been touched since its stamp was written is not read

    def save(self, path: Path, content: bytes, made_from: str, **details: ModelStamp | ClipNotes) -> None:
        write_atomically(path, content)
        stamp = Stamp.model_validate({"format": FORMAT, "digest": digest(content), "made_from": made_from} | details)
        write_atomically(self._stamp_path(path), stamp.model_dump_json(exclude_defaults=True))

    def of(self, path: Path) -> Stamp | None:
        """None if the file is missing, or is not the one that was saved."""
        try:
            stamp = Stamp.model_validate_json(self._stamp_path(path).read_bytes())
            is_untouched = (
                self.trusts_times and stamp.model and _last_change(path) < self._stamp_path(path).stat().st_mtime_ns
            )
            return stamp if is_untouched or stamp.digest == remembered_digest(path) else None
        except (FileNotFoundError, ValueError):
            return None

    def is_from(self, path: Path, made_from: str | None) -> bool:
        stamp = self.of(path)
        return stamp is not None and stamp.made_from == made_from

    def _stamp_path(self, path: Path) -> Path:
        # Named by a digest, so that only real score files match anomaly_score_*.
        return self.folder / f"{fingerprint(path.parent.name, path.name)}.json"


def _last_change(path: Path) -> int:
    """Moving a file into place keeps its time of modification, but not the other."""
    return max((status := path.stat()).st_mtime_ns, status.st_ctime_ns)


@dataclass(frozen=True)
class Run:
    folder: Path
    dataset: Dataset = field(repr=False)
    system: SystemRecord = field(repr=False)
    seed: int
    store: "Workspace" = field(repr=False, compare=False)
    within: tuple[str, ...] = field(default=(), repr=False)  # the fusions through which it was reached

    @property
    def name(self) -> str:
        return self.system.name + (f" (seed {self.seed})" if self.seed else "")

    def command(self, step: str) -> str:
        """For messages that tell the next step."""
        seed = f" --seed {self.seed}" if self.seed else ""
        return f"dcase-asd {step} --recipe {self.system.name} --year {self.dataset.name}{seed}"

    @cached_property
    def members(self) -> list[FinishedMember]:
        """Those of a fusion that are not trained with it, as they are at the first call."""
        chain, members = (*self.within, self.system.name), list[FinishedMember]()
        for member, seed in with_seeds(self.system.finished_members, self.seed):
            if isinstance(member, FolderMember):
                members.append(OutsideMember(Path(member.folder), self.dataset, member.weight))
            elif isinstance(member, SystemMember):
                if member.system in chain:
                    raise UserError(f"A fusion cannot be a member of itself: {' > '.join([*chain, member.system])}.")
                run = self.store.run(self.dataset, self.store.member(self.dataset, member.system), seed)
                members.append(RunMember(replace(run, within=chain), member.weight))
        return members

    def require_members(self) -> None:
        """Refuses a fusion that is its own member, or that lacks one, at any depth."""
        for member in self.members:
            if isinstance(member, RunMember):
                member.run.require_members()

    @contextmanager
    def locked(self, progress: Progress) -> Iterator[None]:
        """Hold this while writing, or while reading files that must belong together."""
        with locked(self.folder, self.name, progress):
            yield

    def saved_models(self) -> dict[Section, SavedModel]:
        """The model of each section, whether it is up to date or not. It may lie in a run with another threshold."""
        found: dict[Section, SavedModel] = {}
        for run in self._with_same_scores:
            for section, model in run.own_models().items():
                if section not in found or model.is_current > found[section].is_current:
                    found[section] = model
        return found

    def own_models(self) -> dict[Section, SavedModel]:
        models = filter(None, map(self._saved_model, sorted(self.folder.glob("models/*.safetensors"))))
        # A shared model may still list a section that has since got a model of its own.
        widest_first = sorted(models, key=lambda model: -model.scope.width)
        return {section: model for model in widest_first for section in model.sections}

    def current_models(self) -> dict[Section, SavedModel]:
        return {section: model for section, model in self.saved_models().items() if model.is_current}

    def lacks_model(self, machines: Sequence[str]) -> UserError:
        return UserError(
            f"{self.name} has no up-to-date model for {listing(machines)}: it is untrained, or its training clips have "
            f"changed. Run: {self.command('train')}"
        )

    def record(self, model: SavedModel) -> AnyRecord:
        """With this run's thresholds."""
        record = read_model_record(model.path)
        if model.path.parent.parent == self.folder:
            return record
        return record.with_threshold(
            self.system.threshold_rule(self.dataset.name, model.sections[0].machine), model.sections
        )

    def models(self) -> dict[Scope, AnyRecord]:
        """The record of every up-to-date model."""
        models = sorted(set(self.current_models().values()), key=lambda model: model.scope.name)
        return {model.scope: self.record(model) for model in models}

    def records(self) -> dict[Section, AnyRecord]:
        by_scope = self.models()
        return {section: by_scope[model.scope] for section, model in self.current_models().items()}

    def thresholds(self) -> dict[Section, Threshold]:
        return {section: record.thresholds[section] for section, record in self.records().items()}

    def csv_path(self, kind: FileKind, part: Part, group: Group) -> Path:
        return self.folder / part / file_name(kind, self.dataset.rules, group)

    def files(self, part: Part, *, with_decisions: bool = True) -> RunFiles:
        files, models = RunFiles({}, {}, []), self.current_models()
        for group in self.dataset.test_clips(part):
            path, model = self.csv_path("anomaly_score", part, group), models.get(Section.of(group))
            if model and self.has_csv("anomaly_score", part, group, model):
                files.scores[group] = path
                if with_decisions and self.has_csv("decision_result", part, group, model):
                    files.decisions[group] = self.csv_path("decision_result", part, group)
            elif path.exists():
                files.stale.append(group)
        return files

    def has_csv(self, kind: FileKind, part: Part, group: Group, model: SavedModel) -> bool:
        """Whether the file is what this model gives for the clips as they are now."""
        return self._stamps.is_from(self.csv_path(kind, part, group), self._csv_key(kind, part, group, model))

    def rows(self, part: Part, group: Group) -> Rows:
        """Of a score file that `files` lists."""
        path = self.csv_path("anomaly_score", part, group)
        notes = stamp.clips if (stamp := self._stamps.of(path)) else ClipNotes()
        domains: dict[str, Domain] = dict.fromkeys(notes.target, "target")
        other = group.domain or ("source" if domains else None)
        return {
            name: Row(score, domains.get(name, other), notes.no_verdict.get(name), notes.unheard.get(name))
            for name, score in read_scores(path).items()
        }

    def decisions(self, part: Part, group: Group, threshold: Threshold) -> dict[str, Decision]:
        every_clip = self.dataset.rules.decides_every_clip
        return {name: decide(row, threshold, every_clip=every_clip) for name, row in self.rows(part, group).items()}

    def known_rows(self, part: Part, group: Group, model: SavedModel) -> Rows | None:
        """What this model gives for the clips, if any run with its scores has them."""
        runs = (run for run in self._with_same_scores if run.has_csv("anomaly_score", part, group, model))
        return next((run.rows(part, group) for run in runs), None)

    def save_model(self, content: bytes, stamp: ModelStamp) -> None:
        path, earlier = self.folder / "models" / f"{stamp.scope.name}.safetensors", self.own_models()
        made_from = self.made_from(stamp.scope, stamp.sections)
        assert made_from, "it was fitted on its members"
        self._stamps.save(path, content, made_from, model=stamp)
        for section in stamp.sections:
            if section in earlier and earlier[section].scope.width < stamp.scope.width:
                earlier[section].path.unlink(missing_ok=True)  # the plan has given its sections to this model

    def save_scores(self, part: Part, group: Group, model: SavedModel, rows: Rows) -> None:
        if not self.has_csv("decision_result", part, group, model):
            # Otherwise the folder would pair new scores with old decisions.
            self.csv_path("decision_result", part, group).unlink(missing_ok=True)
        notes = ClipNotes(
            target=tuple(name for name in sorted(rows) if rows[name].domain == "target"),
            no_verdict={name: cause for name in sorted(rows) if (cause := rows[name].no_verdict)},
            unheard={name: cause for name in sorted(rows) if (cause := rows[name].unheard)},
        )
        content, made_from = (
            scores_csv({n: row.score for n, row in rows.items()}),
            self._csv_key("anomaly_score", part, group, model),
        )
        self._stamps.save(self.csv_path("anomaly_score", part, group), content, made_from, clips=notes)

    def save_decisions(self, part: Part, group: Group, model: SavedModel, content: bytes) -> None:
        made_from = self._csv_key("decision_result", part, group, model)
        self._stamps.save(self.csv_path("decision_result", part, group), content, made_from)

    def made_from(self, scope: Scope, sections: Sequence[Section]) -> str | None:
        """The fingerprint of all that such a model is fitted on, as it is now. None if a member is gone."""
        own = self.dataset.training_fingerprint(scope, self.system.inputs)
        others: list[object] = []
        if self.system.finished_members:
            if (states := self._member_states) is None:
                return None
            others += [self.system.identity, [[state.get(section) for section in sections] for state in states]]
        if self.system.reads_test_clips:
            clips = [clip for clip in self.dataset.clips if clip.split == "test" and Section.of(clip) in sections]
            others += [self.dataset.fingerprint(clips, self.system.inputs), [clip.anomalous for clip in clips]]
        return fingerprint(own, others) if others else own

    @cached_property
    def _member_states(self) -> list[dict[Section, str]] | None:
        try:
            return [member.states for member in self.members]
        except (UserError, OSError):
            return None

    @cached_property
    def _with_same_scores(self) -> list["Run"]:
        runs = [self]
        for name, identity in self.system.same_scores.items():
            if (system := self.store.system(self.dataset, name)) and system.identity == identity:
                runs.append(replace(self.store.run(self.dataset, system, self.seed), within=self.within))
        return runs

    @cached_property
    def _stamps(self) -> Stamps:
        return Stamps(self.folder / "stamps", self.store.trusts_times)

    def _csv_key(self, kind: FileKind, part: Part, group: Group, model: SavedModel) -> str:
        """Scores follow from the clips and the model without its thresholds. Decisions follow from the whole model."""
        clips = self.dataset.test_fingerprint(part, group, self.system.inputs)
        return fingerprint(model.scores_key if kind == "anomaly_score" else model.digest, clips)

    def _saved_model(self, path: Path) -> SavedModel | None:
        if (stamp := self._stamps.of(path)) is None:
            return None
        stamp = upgrade.model_stamp(stamp, partial(read_model_record, path), self)
        model = stamp.model
        assert model
        is_current = stamp.made_from == self.made_from(model.scope, model.sections)
        return SavedModel(path, stamp.digest, model.scope, model.sections, model.scores_key, is_current, model.tuning)
