"""`score` and `threshold`: the anomaly score and the decision of every test clip."""

from dataclasses import replace

from dcase_asd.challenge.editions import PARTS
from dcase_asd.commands.fuse import fused_again
from dcase_asd.commands.runs.decisions import Decisions, write_decisions
from dcase_asd.commands.runs.models import is_ready, save_ready_models
from dcase_asd.commands.runs.request import Request
from dcase_asd.commands.runs.resolve import ResolvedRecipe, resolve_to_score
from dcase_asd.commands.runs.scores import write_scores
from dcase_asd.data.dataset import Dataset
from dcase_asd.support.errors import UserError
from dcase_asd.support.options import takes
from dcase_asd.workspace.lookup import Lookup
from dcase_asd.workspace.run import Run


@takes(Request)
def score(request: Request) -> Run:
    """Write the score files that are missing or out of date. `Run.files` lists them.

    It trains no network, but it does fit another scorer or threshold on one that is trained.
    """
    dataset = request.store.refreshed_dataset(request.year, request.progress)
    if not any(map(dataset.test_clips, PARTS)):
        raise UserError(f"{dataset.name} has no test clips. Score any recording with: dcase-asd predict CLIP")
    if fused := fused_again(request, dataset):
        return fused.run
    resolved = resolve_without_training(request, dataset)
    with resolved.run.locked(request.progress):
        save_ready_models(resolved)
        write_scores(resolved)
    return resolved.run


@takes(Request)
def threshold(request: Request) -> tuple[Run, list[Decisions]]:
    """Set the thresholds and write the decision files, scoring first where that is needed."""
    dataset = request.store.refreshed_dataset(request.year, request.progress)
    if fused := fused_again(request, dataset):
        return fused.run, fused.decisions
    resolved = resolve_without_training(request, dataset)
    with resolved.run.locked(request.progress):
        save_ready_models(resolved)
        write_scores(resolved)
        return resolved.run, write_decisions(resolved.run, resolved.machines)


def resolve_without_training(request: Request, dataset: Dataset) -> ResolvedRecipe:
    store = request.store
    lookup = Lookup(store, dataset, request.recipe, request.all_settings)
    resolved = resolve_to_score(request, lookup)
    if lookup.find_run(request.seed):
        return resolved
    if not any(is_ready(resolved, plan) for plan in resolved.plan):
        raise lookup.not_trained(request.seed)
    system = store.add_system(dataset, resolved.run.system, request.progress)
    return replace(resolved, run=store.run(resolved.run.dataset, system, resolved.run.seed))
