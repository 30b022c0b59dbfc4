"""The scores of one member of a fused system: a run of the workspace, or a folder from outside."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from dcase_asd.challenge.editions import PARTS, Group, Section
from dcase_asd.challenge.ground_truth import Label, clip_key
from dcase_asd.challenge.locations import Location, files_in
from dcase_asd.challenge.names import held_out_file_name
from dcase_asd.challenge.score_files import read_scores
from dcase_asd.data.dataset import Dataset, Scope
from dcase_asd.detection.records import AnyRecord
from dcase_asd.detection.table import HeldOutScore
from dcase_asd.evaluation.matching import under_true_names
from dcase_asd.evaluation.outside import find_runs
from dcase_asd.support.errors import UserError, listing
from dcase_asd.workspace.lookup import Lookup
from dcase_asd.workspace.records import ClipNotes
from dcase_asd.workspace.run import Run, SavedModel
from dcase_asd.workspace.store import Workspace


@dataclass(frozen=True)
class Member:
    name: str
    address: str  # what finds it again, from any directory
    scores: Mapping[Group, Mapping[str, float]]
    held_out: Mapping[Section, list[HeldOutScore]]  # of the model that scores the section
    run: Run | None = None  # these are for a run of the workspace
    models: Mapping[Section, SavedModel] = field(default_factory=dict)
    records: Mapping[Scope, AnyRecord] = field(default_factory=dict)
    notes: Mapping[Group, ClipNotes] = field(default_factory=dict)


def read_member(given: str | Path, store: Workspace, dataset: Dataset) -> Member:
    """A system's name may have `@SEED` behind it. Any other folder or zip is read as score files."""
    name, seed = (match[1], int(match[2])) if (match := re.fullmatch(r"(.+)@(\d+)", str(given))) else (str(given), None)
    is_system = isinstance(given, str) and any(system.name == name for system in store.systems(dataset))
    if not is_system and (Path(given).is_dir() or Path(given).suffix.lower() == ".zip"):
        return _outside(Path(given), dataset)
    return _of_run(Lookup(store, dataset, f"{name}.v1" if is_system else name).trained_run(seed))


def _of_run(run: Run) -> Member:
    scores: dict[Group, dict[str, float]] = {}
    notes: dict[Group, ClipNotes] = {}
    for part in PARTS:
        files = run.files(part)
        if files.stale:
            raise UserError(
                f"{run.name} has out-of-date scores for {listing(sorted({group.machine for group in files.stale}))}. "
                f"Run: dcase-asd run --recipe {run.system.name} --year {run.dataset.name} --seed {run.seed}"
            )
        scores |= {group: read_scores(path) for group, path in files.scores.items()}
        notes |= {group: run.clip_notes(part, group) for group in files.scores}
    models, records = run.current_models(), run.models()
    held_out = {section: list(records[model.scope].held_out) for section, model in models.items()}
    return Member(run.name, f"{run.system.name}@{run.seed}", scores, held_out, run, models, records, notes)


def _outside(path: Path, dataset: Dataset) -> Member:
    with ExitStack() as open_zips:
        runs = find_runs([path], [dataset.edition], open_zips)
        if len({run.files.part for run in runs}) < len(runs):
            raise UserError(f"{path} holds several systems: {listing(run.name for run in runs)}. Give one folder.")
        scores = {}
        for run in runs:
            for group, file in run.files.scores.items():
                if clips := dataset.test_clips(run.files.part).get(group):
                    names = {clip.name: Label(False, None) for clip in clips}
                    scores[group] = under_true_names(read_scores(file), names, {}, file, f"the data of {dataset.name}")
        files = {name.name: file for name, file in open_zips.enter_context(files_in(path)).items()}
        held_out = {
            section: _outside_held_out(files[name], section, dataset)
            for section in dataset.sections
            if (name := held_out_file_name(dataset.edition, section)) in files
        }
    return Member(path.resolve().name, str(path.resolve()), scores, held_out)


def _outside_held_out(file: Location, section: Section, dataset: Dataset) -> list[HeldOutScore]:
    clips = {clip_key(clip.name): clip for clip in dataset.training_clips(Scope(*section))}
    rows = {clip_key(name): score for name, score in read_scores(file).items()}
    if others := sorted(rows.keys() - clips.keys()):
        raise UserError(f"{file} must list training clips of its section. These are none: {listing(others, 4)}.")
    return [HeldOutScore.of(clips[name], score) for name, score in rows.items()]
