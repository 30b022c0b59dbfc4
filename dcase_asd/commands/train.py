"""`train`: fit a recipe's models on the normal clips."""

from dcase_asd.commands.runs.models import train_models
from dcase_asd.commands.runs.request import Request
from dcase_asd.commands.runs.resolve import resolve_to_train
from dcase_asd.support.options import takes
from dcase_asd.workspace.run import Run


@takes(Request)
def train(request: Request) -> Run:
    """Models that are up to date are kept, and interrupted training carries on from its checkpoint.

    :param recipe: a built-in name, a YAML file, or the name of a system in the workspace.
    :param settings: such as "training.batch_size=64". Each combination is a system of its own.
    """
    resolved = resolve_to_train(request, request.store.refreshed_dataset(request.year, request.progress))
    with resolved.run.locked(request.progress):
        train_models(resolved)
    return resolved.run
