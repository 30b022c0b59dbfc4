"""`fuse`: a fusion whose members are finished runs and outside score files."""

import math
import re
import shutil
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from statistics import mean
from typing import Any, Literal, NamedTuple

from dcase_asd.commands.run import decide_all
from dcase_asd.commands.runs.decisions import Decisions
from dcase_asd.commands.runs.models import ready_models
from dcase_asd.commands.runs.work import Request, Work
from dcase_asd.data.dataset import Dataset
from dcase_asd.detection.recipe.loading import builtin_recipes
from dcase_asd.detection.recipe.schema import LONGEST_NAME, MAX_MEMBERS, SYSTEM_NAME, AnyRecipe, parse_recipe
from dcase_asd.detection.recipe.settings import parse_settings, with_settings
from dcase_asd.detection.records import FusionRecord, Tuning
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.options import takes
from dcase_asd.support.progress import SILENT, Progress
from dcase_asd.workspace.definitions import Definer
from dcase_asd.workspace.lookup import Lookup, split_seed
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
    machines: Sequence[str] = ()
    seed: int | None = None
    year: int | str | None = None
    workspace: WorkspaceLike = None
    progress: Progress = SILENT


class Fused(NamedTuple):
    run: Run
    decisions: list[Decisions]
    weights: dict[str, float]  # by the members' names; earned ones are the mean over the sections
    tuning: Tuning | None


@takes(FuseRequest)
def fuse(request: FuseRequest) -> Fused:
    """Nothing is trained or scored again. An earlier fusion of the same name is replaced.

    :param members: systems of the workspace, as NAME or NAME@SEED, and folders or zips of score files.
    :param tune: search the weights on the development labels.
    :param standardise: "test" lets test clips influence each other's scores, and is stated in meta.yaml.
    :param settings: of the fusion, such as "fusion=max", "weights=earned" or "threshold.quantile=0.95".
    :param seed: of the fusion, and of each member that names none.
    """
    shared = Request(machines=request.machines, workspace=request.workspace, progress=request.progress)
    store, dataset = shared.store, shared.store.dataset_to_evaluate(request.year)
    _check_name(request.name, store, dataset)
    recipe = _recipe(request, store, dataset)
    run = store.run(dataset, Definer(store, dataset).record(recipe), request.seed or 0)
    work = Work(shared, recipe, run, dataset.choose_machines(request.machines))
    models = list(ready_models(work))  # before anything is replaced

    def replace_earlier(_: Work) -> None:
        if (earlier := store.system(dataset, request.name)) and earlier.key != run.system.key:
            for folder in run.folder.parent.glob("seed-*/*/"):
                shutil.rmtree(folder)
        store.save_system(dataset, run.system)
        for content, stamp in models:
            run.save_model(content, stamp)

    store.create()
    decisions = decide_all(work, replace_earlier)
    records = [record for record in run.models().values() if isinstance(record, FusionRecord)]
    by_member = zip(*(own.scales for record in records for own in record.scales), strict=True)
    weights = {one.name: mean(scale.weight for scale in own) for one, own in zip(run.members, by_member, strict=True)}
    return Fused(run, decisions, weights, records[0].tuning)


def _recipe(request: FuseRequest, store: Workspace, dataset: Dataset) -> AnyRecipe:
    weights = tuple(request.weights) or (1.0,) * len(request.members)
    if not 2 <= len(request.members) <= MAX_MEMBERS:
        raise UserError(f"Give 2 to {MAX_MEMBERS} systems or folders to fuse.")
    if request.tune and request.weights:
        raise UserError("Give either --weights or --tune.")
    if len(weights) != len(request.members) or min(weights) < 0 or not 0 < sum(weights) < math.inf:
        raise UserError(f"--weights needs {len(request.members)} numbers of 0 or more, one for each member.")
    settings = parse_settings(request.settings)
    if others := [
        key for key in settings if key.partition(".")[0] not in ("fusion", "weights", "threshold", "summary")
    ]:
        raise UserError(f"fuse sets fusion, weights and the threshold, and not {listing(others)}. Give those to run.")
    members = [_member(given, request, store, dataset) for given in request.members]
    names = [f"{one['system']}@{one['seeds'][0]}" if "system" in one else one["folder"] for one in members]
    if len(set(names)) < len(names):
        raise UserError(f"Each member may be given once: {listing(names)}.")
    values = {
        "name": request.name,
        "summary": f"A fusion of {', '.join(Path(name).name.removesuffix('@0') for name in names)}",
        "members": [member | {"weight": weight} for member, weight in zip(members, weights, strict=True)],
        "weights": "tuned" if request.tune else "fixed",
        "standardise": request.standardise,
    }
    return parse_recipe(with_settings(values, settings, request.name), "The fusion")


def _member(given: str | Path, request: FuseRequest, store: Workspace, dataset: Dataset) -> dict[str, Any]:
    """A system of the workspace comes before a folder of its name, unless that is given as a `Path`."""
    is_system = isinstance(given, str) and any(system.name == given for system in store.systems(dataset))
    if not is_system and (Path(given).is_dir() or Path(given).suffix.lower() == ".zip"):
        return {"folder": str(Path(given).resolve())}
    name, own_seed = split_seed(given, None)
    if request.seed and own_seed is not None:
        raise UserError(f"{given} names its seed, and --seed {request.seed} would move it. Leave out one of the two.")
    run = Lookup(
        store, dataset, name, (), request.seed if own_seed is None else own_seed, request.progress
    ).trained_run()
    return {"system": run.system.name, "seeds": [0 if request.seed else run.seed]}


def _check_name(name: str, store: Workspace, dataset: Dataset) -> None:
    if not re.fullmatch(SYSTEM_NAME, name) or len(name) > LONGEST_NAME:
        raise UserError(
            f"'{name}' cannot name a system. Use up to {LONGEST_NAME} letters, digits, dots, hyphens and underscores."
        )
    replaceable = [one for one in store.systems(dataset) if one.name == name and one.finished_members]
    taken = {one.name.lower() for one in store.systems(dataset) if one not in replaceable}
    if name.lower() in taken | builtin_recipes().keys():
        raise UserError(f"{name} is the name of a recipe or of a trained system. Choose another with --as.")
