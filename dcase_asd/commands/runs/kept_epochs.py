"""Each kept epoch is a system of its own, which can be evaluated, fused and packaged like any other."""

from dataclasses import replace

from dcase_asd.challenge.editions import Rules
from dcase_asd.commands.runs.work import Request, Work
from dcase_asd.detection.recipe.schema import AnyRecipe
from dcase_asd.networks.training.settings import Training


def trainings_of(recipe: AnyRecipe, rules: Rules) -> list[Training]:
    applied = (one.applied(rules, machine) for one in recipe.recipes for machine in (None, *one.machines))
    return [one.training for one in applied if one.network]


def requests_for_kept_epochs(work: Work) -> list[Request]:
    """The longest comes first, so that they cost one training even where the epochs had not been kept."""
    request, trainings = work.request, trainings_of(work.recipe, work.run.dataset.rules)
    epochs = {epoch for one in trainings for epoch in one.keep_epochs if epoch < one.last_epoch}
    is_plain = all(one.is_start_of_longer and not one.stop_at for one in trainings)
    key = "training.epochs" if is_plain else "training.stop_at"
    others = [text for text in request.settings if text.partition("=")[0].strip() != key]
    request = replace(request, epochs=None if is_plain else request.epochs, plugins=())
    return [replace(request, settings=[*others, f"{key}={epoch}"]) for epoch in sorted(epochs, reverse=True)]
