"""Which systems a team submits, and all that is known of each: runs of the workspace and folders from outside."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.edition_file import read_edition
from dcase_asd.challenge.editions import Edition, Group, Part
from dcase_asd.challenge.locations import Location
from dcase_asd.challenge.score_files import read_decisions, read_scores
from dcase_asd.challenge.submission.archive import Entry
from dcase_asd.challenge.submission.layout import MAX_SYSTEMS, PLACEHOLDER
from dcase_asd.challenge.submission.meta import MAX_ABBREVIATION, SystemFacts
from dcase_asd.challenge.submission.team import SystemNotes, Team
from dcase_asd.challenge.system_files import SystemFiles, common_editions, either, find_runs
from dcase_asd.data.dataset import Dataset
from dcase_asd.detection.recipe.loading import RecipeLike
from dcase_asd.evaluation.evaluator import Evaluator
from dcase_asd.evaluation.records import SectionResult
from dcase_asd.evaluation.workspace_runs import development_results
from dcase_asd.support.errors import UserError, listing, unknown
from dcase_asd.support.files import AnyPath
from dcase_asd.support.plugins.loading import WithPlugins
from dcase_asd.support.progress import SILENT, Progress
from dcase_asd.workspace.lookup import Lookup
from dcase_asd.workspace.records import SystemRecord
from dcase_asd.workspace.run import Run
from dcase_asd.workspace.store import Workspace, WorkspaceLike

DEFAULT_OUTPUT = Path("submissions")
USUAL_FOLDERS = (Path(), DEFAULT_OUTPUT)
TEAM_FILE = "team.yaml"


@dataclass(frozen=True)
class SystemChoice(WithPlugins):
    """Which systems `package` takes, for the archive or for the report's material."""

    recipes: Sequence[RecipeLike] = ()
    _: KW_ONLY
    year: int | str | None = None
    edition: AnyPath | None = None
    team: AnyPath | None = None
    seed: int | None = None
    systems: Sequence[AnyPath] = ()
    output: AnyPath = DEFAULT_OUTPUT
    workspace: WorkspaceLike = None
    progress: Progress = SILENT


@dataclass(frozen=True)
class Candidate(Entry):
    name: str  # as the user knows it, with its seed
    key: str  # its name under `systems` in the team file
    development: tuple[SectionResult, ...]
    stale: Sequence[Group]
    remedy: str  # the next step if it lacks files


class Selection(NamedTuple):
    edition: Edition
    dataset: Dataset | None  # None if all systems come from outside
    systems: list[Candidate]

    @property
    def synthetic(self) -> bool:
        return self.dataset is not None and self.dataset.synthetic


def find_file(given: AnyPath | None, name: str, folders: Sequence[Path]) -> Path | None:
    """The given file, or else the one of that name in the folders."""
    option = f"--{Path(name).stem}"
    if given is not None:
        if not Path(given).is_file():
            raise UserError(f"{given} is not a file. Check the path after {option}.")
        return Path(given)
    found = [folder / name for folder in folders if (folder / name).is_file()]
    if not all(path.samefile(found[0]) for path in found):
        raise UserError(f"There are several: {listing(found)}. Choose one with {option}.")
    return next(iter(found), None)


def select_systems(choice: SystemChoice) -> Selection:
    """The named runs and then the outside systems. If none is named, the runs that the workspace has to offer."""
    workspace, year, progress = Workspace(choice.workspace), choice.year, choice.progress
    outside = [Path(path) for path in choice.systems]
    dataset, runs = None, []
    if choice.recipes or not outside:
        dataset, edition = _challenge_data(workspace, choice)
        runs = [
            Lookup(workspace, dataset, recipe, (), choice.seed, progress).trained_run() for recipe in choice.recipes
        ]
        runs = runs or _obvious_runs(workspace, dataset, choice.seed, progress)
    if len({run.folder for run in runs}) < len(runs):
        raise UserError(f"A system is named twice: {listing(run.name for run in runs)}. Give each --recipe once.")
    edition, others = _outside_systems(outside, [edition] if dataset else workspace.editions(year, choice.edition))
    if len(runs) + len(others) > MAX_SYSTEMS:
        names = listing([*(run.name for run in runs), *(other.name for other in others)], 20)
        raise UserError(f"At most {MAX_SYSTEMS} systems may be submitted. Choose with --recipe or --system: {names}.")
    return Selection(edition, dataset, [*(_from_run(run, edition, progress) for run in runs), *others])


def described_by(team: Team, systems: Sequence[Candidate], progress: Progress) -> list[Candidate]:
    """With the team file's notes applied, and an abbreviation for each that no other has."""
    keys = [system.key for system in systems]
    for key in sorted(team.systems.keys() - set(keys)):
        progress.note(f"The team file describes a system that is not among these. {unknown('system', key, keys)}")
    short = [re.sub(r"[\W_]", "", key)[:MAX_ABBREVIATION] for key in keys]
    described = []
    for index, (system, letters) in enumerate(zip(systems, short, strict=True), 1):
        abbreviation = letters if letters and short.count(letters) == 1 else f"{letters[: MAX_ABBREVIATION - 1]}{index}"
        notes = team.systems.get(system.key, SystemNotes())
        described.append(replace(system, facts=notes.applied_to(replace(system.facts, abbreviation=abbreviation))))
    return described


def _challenge_data(workspace: Workspace, choice: SystemChoice) -> tuple[Dataset, Edition]:
    year, names = choice.year, workspace.dataset_names()
    if year is None and len(names) > 1 and len(editions := [name for name in names if name.isdecimal()]) == 1:
        choice.progress.note(f"Using {(year := editions[0])}, the only edition among {listing(names)}.")
    dataset = workspace.dataset_to_evaluate(year)
    if not isinstance(dataset.rules, Edition):
        raise UserError(
            f"'{dataset.name}' holds your own recordings, and only an edition of the challenge can be packaged. "
            "To pass on a detector, copy its saved model and use dcase-asd predict."
        )
    edition = read_edition(Path(choice.edition), dataset.name) if choice.edition else dataset.rules
    return replace(dataset, rules=edition), edition


def _obvious_runs(workspace: Workspace, dataset: Dataset, seed: int | None, progress: Progress) -> list[Run]:
    """Those that have scored evaluation clips, be it out of date. If none has, all: their refusal tells what to do."""
    runs = [run for run in workspace.runs(dataset) if seed in (None, run.seed)]
    if not runs:
        raise UserError(
            f"No system is trained for {dataset.name}{'' if seed is None else f' with seed {seed}'}. "
            f"Run: dcase-asd run --recipe RECIPE --year {dataset.name}"
        )
    scored = [run for run in runs if (files := run.files("eval")).scores or files.stale]
    if scored and (others := [run.name for run in runs if run not in scored]):
        progress.note(f"Leaving out {listing(others)}: no scores for the evaluation set.")
    return scored or runs


def _from_run(run: Run, edition: Edition, progress: Progress) -> Candidate:
    system = run.system
    with run.locked(progress):
        evaluation, development = run.files("eval"), run.files("dev")
        if stale := sorted({group.machine for group in development.stale}):
            progress.note(f"{run.name}: its development results for {listing(stale)} are out of date and left out.")
        facts = SystemFacts(
            name=run.name,
            summary=system.summary,
            description=_description(system),
            complexity={"total_parameters": max((model.parameters for model in run.models().values()), default=None)},
            external_datasets=[_name_and_address(model) for model in system.external_models],
            results=development_results(run, edition),
        )
        return Candidate(
            facts,
            *_values(edition, evaluation.scores, evaluation.decisions),
            name=run.name,
            key=system.name,
            development=Evaluator(edition, None).sections(development.scores, development.decisions),
            stale=evaluation.stale,
            remedy=f"Run: {run.command('run')}",
        )


def _description(system: SystemRecord) -> dict[str, str | int | None]:
    """What a plug-in or a stored embedding may hide is left for the team file to say."""
    description = system.description.model_dump()
    unknown_keys = [
        key for key in ("data_augmentation", "external_data_usage") if system.is_opaque and not description[key]
    ]
    return description | dict.fromkeys(unknown_keys, PLACEHOLDER)


def _name_and_address(model: str) -> tuple[str, str | None]:
    """A folder has no address, and its path is nothing to publish."""
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", model) and not Path(model).exists():
        return model, f"https://huggingface.co/{model}"
    return Path(model).name, None


def _outside_systems(paths: Sequence[Path], choices: Sequence[Edition]) -> tuple[Edition, list[Candidate]]:
    with ExitStack() as open_zips:
        runs = find_runs(paths, choices, open_zips)
        editions = common_editions(runs) if runs else choices
        if len(editions) > 1:
            raise UserError(f"The score files may be of {either(editions)}. Choose one with --year.")
        parts: dict[tuple[str, int | None], dict[Part, SystemFiles]] = {}
        for run in runs:
            parts.setdefault((run.name, run.seed), {})[run.files.part] = run.files
        return editions[0], [_from_folder(*identity, files, editions[0]) for identity, files in parts.items()]


def _from_folder(key: str, seed: int | None, parts: Mapping[Part, SystemFiles], edition: Edition) -> Candidate:
    name = key if seed is None else f"{key} (seed {seed})"
    evaluation, development = parts.get("eval"), parts.get("dev")
    return Candidate(
        SystemFacts(name),
        *(_values(edition, evaluation.scores, evaluation.decisions) if evaluation else ({}, {})),
        name=name,
        key=key,
        development=Evaluator(edition, None).sections(development.scores, development.decisions) if development else (),
        stale=(),
        remedy="Add them to its folder.",
    )


def _values(
    edition: Edition, scores: Mapping[Group, Location], decisions: Mapping[Group, Location]
) -> tuple[dict[Group, dict[str, float]], dict[Group, dict[str, bool]]]:
    return (
        {group: read_scores(file) for group, file in scores.items()},
        {group: read_decisions(file) for group, file in decisions.items() if edition.submits_decisions},
    )
