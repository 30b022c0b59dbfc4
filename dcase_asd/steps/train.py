"""`train`: fit a recipe's models on the normal clips."""

from collections.abc import Sequence
from pathlib import Path

from dcase_asd.data.dataset import Dataset
from dcase_asd.detectors.ensembles import join, plan_files
from dcase_asd.detectors.fitting import Fitter
from dcase_asd.errors import UserError, bulleted
from dcase_asd.features.cache import FeatureCache
from dcase_asd.progress import SILENT, Progress
from dcase_asd.recipe.schema import Ensemble
from dcase_asd.steps.selection import define_system, stored_recipe, unchanged_recipe, with_epochs
from dcase_asd.workspace.model_file import model_bytes
from dcase_asd.workspace.run import Run
from dcase_asd.workspace.store import Workspace, WorkspaceLike


def train(
    recipe: str | Path | None = None,
    year: int | str | None = None,
    *,
    machines: Sequence[str] = (),
    seed: int = 0,
    epochs: int | None = None,
    settings: Sequence[str] = (),
    device: str = "auto",
    workspace: WorkspaceLike = None,
    progress: Progress = SILENT,
) -> Run:
    """Models that are up to date are kept, and interrupted training carries on from its checkpoint.

    :param recipe: a built-in name, a YAML file, or the name of a system in the workspace.
    :param settings: such as "training.batch_size=64". Each combination is a system of its own.
    """
    store = Workspace(workspace)
    dataset = store.dataset(year, progress)
    return train_on(store, dataset, recipe, machines, seed, with_epochs(settings, epochs), device, progress)


def train_on(
    store: Workspace,
    dataset: Dataset,
    recipe: str | Path | None,
    machines: Sequence[str],
    seed: int,
    settings: Sequence[str],
    device: str,
    progress: Progress,
) -> Run:
    chosen = dataset.choose_machines(machines)
    system = define_system(store, dataset, recipe, settings)
    files = plan_files(stored_recipe(system), dataset, chosen, seed)
    run = store.run(dataset, store.add_system(dataset, system, progress), seed)
    fitter = fitter_for(store, dataset, device, progress)
    with run.locked(progress):
        missing = [unit for scope, units in files.items() if not run.has_model(scope) for unit in units]
        planned = [unit.recipe.network for units in files.values() for unit in units if unit.recipe.network]
        failures = fitter.train(missing, planned=planned)
        save_models(run, fitter, chosen)
    if failures:
        raise UserError(bulleted(f"Some models of {run.name} failed; the others are kept.", failures))
    return run


def fitter_for(store: Workspace, dataset: Dataset, device: str, progress: Progress) -> Fitter:
    features = FeatureCache(store.feature_cache, dataset, device, progress)
    return Fitter(dataset, features, store.network_cache, device, progress)


def save_models(run: Run, fitter: Fitter, machines: Sequence[str]) -> None:
    """Bring up to date every model that needs no network to be trained."""
    recipe = unchanged_recipe(run.system)
    files = plan_files(recipe, run.dataset, machines, run.seed)
    ready = [scope for scope, units in files.items() if not run.has_model(scope) and all(map(fitter.is_trained, units))]
    for scope in ready:
        models = [fitter.fit(unit) for unit in files[scope]]
        model = join(recipe, models, run.dataset, scope, run.seed) if isinstance(recipe, Ensemble) else models[0]
        run.save_model(scope, model_bytes(model.record, model.arrays))
