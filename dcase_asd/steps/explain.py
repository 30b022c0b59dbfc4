"""`explain`: a picture of what made a clip's score."""

from pathlib import Path
from typing import NamedTuple

from dcase_asd.data.audio import inspect_audio
from dcase_asd.detectors.model import Model
from dcase_asd.errors import UserError
from dcase_asd.explanation.case import Case, Findings
from dcase_asd.explanation.of_neighbours import explain_neighbours
from dcase_asd.explanation.picture import draw
from dcase_asd.features.log_mel import LogMel
from dcase_asd.files import write_atomically
from dcase_asd.progress import SILENT, Progress
from dcase_asd.recipe.schema import Recipe
from dcase_asd.scoring.neighbours import NearestNeighbour
from dcase_asd.steps.predict import Prediction, features_of, predict_with
from dcase_asd.steps.saved_models import saved_models
from dcase_asd.workspace.store import Workspace, WorkspaceLike


class Explanation(NamedTuple):
    picture: Path
    prediction: Prediction
    sentence: str


def explain(
    clip: str | Path,
    *,
    output: str | Path | None = None,
    model: str | Path | None = None,
    recipe: str | Path | None = None,
    year: int | str | None = None,
    seed: int | None = None,
    machine: str | None = None,
    section: int | None = None,
    device: str = "auto",
    workspace: WorkspaceLike = None,
    progress: Progress = SILENT,
) -> Explanation:
    """The model is chosen as for `predict`.

    :param output: a PNG file; by default one in the current folder, named after the recipe and the clip.
    """
    path = Path(clip)
    if output is not None and Path(output).suffix.lower() != ".png":
        raise UserError(f"The picture is a PNG, so {output} must end with .png.")
    saved = saved_models(model, recipe, year, seed, Workspace(workspace), progress)
    inspect_audio(path)
    group = saved.group_of(path, machine, section)
    loaded = Model.load(saved.files[group.machine, group.section], device)
    if not isinstance(loaded.recipe, Recipe):
        raise UserError(f"{loaded.recipe.name} is an ensemble. Explain the clip with one of its members.")
    features = features_of([path], device, progress, loaded.recipe.features)
    findings = _findings(Case(path, group, features, loaded, loaded.recipe, saved.dataset))
    (prediction,) = predict_with(loaded, {path: group}, progress)
    title = (
        f"{loaded.recipe.name}, {group.machine} section {group.section:02d}: {prediction.verdict}, "
        f"score {prediction.score:.4g} against a threshold of {prediction.threshold:.4g}"
    )
    picture = Path(output or f"explain-{loaded.recipe.name}-{group.machine}-{path.stem}.png")
    write_atomically(picture, draw(title, findings.panels))
    return Explanation(picture, prediction, findings.sentence)


def _findings(case: Case) -> Findings:
    recipe = case.recipe
    if isinstance(recipe.scorer, NearestNeighbour):
        return explain_neighbours(case, recipe.scorer)
    if recipe.network and not recipe.scorer.needs_bank and isinstance(recipe.features, LogMel):
        from dcase_asd.explanation.of_networks import explain_network

        return explain_network(case)
    raise UserError(
        f"The scorer '{recipe.scorer.kind}' has no picture. Use a recipe that scores by its network or by nearest "
        "neighbours, such as protopnet, dense-ae or spectral-knn."
    )
