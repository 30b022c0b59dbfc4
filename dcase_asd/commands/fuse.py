"""`fuse`: one system from finished runs and outside score files."""

import math
import re
import shutil
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from dcase_asd.challenge.editions import Section
from dcase_asd.commands.fusing.fused_run import FusedScores
from dcase_asd.commands.fusing.members import read_member
from dcase_asd.commands.fusing.system import fused_system
from dcase_asd.commands.runs.decisions import Decisions, write_decisions
from dcase_asd.commands.runs.request import Request
from dcase_asd.data.dataset import Dataset
from dcase_asd.detection.recipe.loading import builtin_recipes
from dcase_asd.detection.recipe.schema import MAX_MEMBERS
from dcase_asd.detection.recipe.settings import parse_settings
from dcase_asd.detection.scales import standardised
from dcase_asd.detection.thresholds import ThresholdRule
from dcase_asd.detection.tuning import Tuning, tune
from dcase_asd.evaluation.matching import labelled_scores
from dcase_asd.evaluation.workspace_runs import development_truth
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.options import takes
from dcase_asd.support.progress import SILENT, Progress
from dcase_asd.support.yaml_files import checked
from dcase_asd.workspace.records import SYSTEM_NAME, FusedSystem
from dcase_asd.workspace.run import Run
from dcase_asd.workspace.store import Workspace, WorkspaceLike


@dataclass(frozen=True)
class FuseRequest:
    members: Sequence[str | Path]
    name: str
    _: KW_ONLY
    weights: Sequence[float] = ()
    tune: bool = False
    standardise: Literal["training", "test"] = "training"
    settings: Sequence[str] = ()
    year: int | str | None = None
    workspace: WorkspaceLike = None
    progress: Progress = SILENT


class Fused(NamedTuple):
    run: Run
    decisions: list[Decisions]
    weights: dict[str, float]  # by the members' names
    tuning: Tuning | None


@takes(FuseRequest)
def fuse(request: FuseRequest) -> Fused:
    """Nothing is trained or scored again. An earlier fused system of the same name is replaced.

    :param members: systems of the workspace, as NAME or NAME@SEED, and folders or zips of score files.
    :param tune: search the weights on the development labels.
    :param standardise: "test" lets test clips influence each other's scores, and is stated in meta.yaml.
    :param settings: of the threshold, such as "threshold.quantile=0.95".
    """
    weights = tuple(request.weights) or (1.0,) * len(request.members)
    if not 2 <= len(request.members) <= MAX_MEMBERS:
        raise UserError(f"Give 2 to {MAX_MEMBERS} systems or folders to fuse.")
    if request.tune and request.weights:
        raise UserError("Give either --weights or --tune.")
    if len(weights) != len(request.members) or min(weights) < 0 or not 0 < sum(weights) < math.inf:
        raise UserError(f"--weights needs {len(request.members)} numbers of 0 or more, one for each member.")
    values = {"members": list(map(str, request.members)), "weights": weights, "standardise": request.standardise}
    fused = _with_settings(checked(FusedSystem, values, "The fusion"), request.settings)
    store = Workspace(request.workspace)
    return _fuse(request, store, store.dataset_to_evaluate(request.year), fused)


def fused_again(request: Request, dataset: Dataset) -> Fused | None:
    """If the request names a fused system, fuse it again from its members as they are now."""
    system = next((one for one in request.store.systems(dataset) if one.name == str(request.recipe)), None)
    if system is None or system.fused is None:
        return None
    fused = _with_settings(system.fused, request.settings)
    changes = [text.strip().removeprefix("threshold.") for text in sorted(request.settings) if fused != system.fused]
    again = FuseRequest(fused.members, "+".join([system.name, *changes]), progress=request.progress)
    return _fuse(again, request.store, dataset, fused)


def _with_settings(fused: FusedSystem, settings: Sequence[str]) -> FusedSystem:
    values = parse_settings(settings)
    if others := [key for key in values if not key.startswith("threshold.")]:
        raise UserError(f"A fused system has only the settings of its threshold, and not {listing(others)}.")
    rule = fused.threshold.model_dump() | {key.removeprefix("threshold."): value for key, value in values.items()}
    return fused.model_copy(update={"threshold": checked(ThresholdRule, rule, "The threshold")})


def _fuse(request: FuseRequest, store: Workspace, dataset: Dataset, fused: FusedSystem) -> Fused:
    _check_name(request.name, store, dataset)
    members = [read_member(given, store, dataset) for given in request.members]
    addresses = tuple(member.address for member in members)
    if len(set(addresses)) < len(addresses) or f"{request.name}@0" in addresses:
        raise UserError(f"Each member may be given once, and none may be {request.name} itself: {listing(addresses)}.")
    scores = FusedScores(dataset, members, fused.model_copy(update={"members": addresses}))
    if not scores.groups:
        raise UserError(f"No score file is common to {listing(member.name for member in members)}. Score them first.")
    if lacking := sorted(
        {group.machine for member in members for group in member.scores if group not in scores.groups}
    ):
        request.progress.note(f"Not every member has all scores for {listing(lacking)}; those files are left out.")
    tuning = _tuned(scores) if request.tune else None
    if tuning:
        scores = replace(
            scores, fused=scores.fused.model_copy(update={"weights": tuning.weights, "caveat": str(tuning)})
        )
    run = store.run(dataset, fused_system(request.name, members, scores.fused), 0)
    records = scores.records(run)
    store.create()
    with run.locked(request.progress):
        for earlier in run.folder.glob("*/"):
            shutil.rmtree(earlier)
        store.save_system(dataset, run.system)
        scores.save(run, records)
        decisions = write_decisions(run, dataset.machines)
    return Fused(run, decisions, {one.name: w for one, w in zip(members, scores.fused.weights, strict=True)}, tuning)


def _check_name(name: str, store: Workspace, dataset: Dataset) -> None:
    if not re.fullmatch(SYSTEM_NAME, name, re.A) or len(name) > 72:
        raise UserError(f"'{name}' cannot name a system. Use up to 72 letters, digits, dots, hyphens and underscores.")
    taken = {one.name.lower() for one in store.systems(dataset) if not (one.fused and one.name == name)}
    if name.lower() in taken | builtin_recipes().keys():
        raise UserError(f"{name} is the name of a recipe or of a trained system. Choose another with --as.")


def _tuned(scores: FusedScores) -> Tuning:
    files = []
    for group, labels in development_truth(scores.dataset).labels.items():
        if group in scores.groups and labels:
            columns = standardised(scores.member_scores(group), scores.scales[Section.of(group)].scales)
            is_labelled = [name in labels for name in scores.groups[group]]
            files.append((labelled_scores(group, labels, scores.members[0].scores[group], None), columns[is_labelled]))
    return tune(scores.dataset.edition, files)
