"""`explain`: a picture of what made a clip's score."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Section
from dcase_asd.data.audio import check_audio
from dcase_asd.data.dataset import Segment
from dcase_asd.detectors.detector import Detector
from dcase_asd.errors import UserError
from dcase_asd.explanation.explained_clip import ExplainedClip, Findings
from dcase_asd.explanation.of_neighbours import explain_neighbours
from dcase_asd.explanation.picture import draw
from dcase_asd.features.log_mel import LogMel
from dcase_asd.files import write_atomically
from dcase_asd.options import takes
from dcase_asd.pipeline.clips import ClipStages
from dcase_asd.scoring.neighbours import NearestNeighbour
from dcase_asd.steps.predict import Prediction, predict_with
from dcase_asd.steps.saved_models import ModelChoice, saved_models
from dcase_asd.workspace.model_file import load_model


class Explanation(NamedTuple):
    picture: Path
    prediction: Prediction
    sentence: str


@dataclass(frozen=True)
class ExplainRequest(ModelChoice):
    clip: str | Path
    output: str | Path | None = field(default=None, kw_only=True)


@takes(ExplainRequest)
def explain(request: ExplainRequest) -> Explanation:
    """The model is chosen as for `predict`.

    :param output: a PNG file; by default one in the current folder, named after the recipe and the clip.
    """
    path, output = Path(request.clip), request.output
    if output is not None and Path(output).suffix.lower() != ".png":
        raise UserError(f"The picture is a PNG, so {output} must end with .png.")
    saved, stages = saved_models(request), ClipStages(request.device, request.progress)
    check_audio(path)
    group = saved.group_of(path, request)
    model = load_model(saved.files[Section.of(group)], request.device)
    if not isinstance(model, Detector):
        raise UserError(f"{model.record.recipe['name']} is an ensemble. Explain the clip with one of its members.")
    segment = Segment(path)
    findings = _findings(
        ExplainedClip(segment, group, stages.features(model.features, [segment]), model, saved.dataset)
    )
    (prediction,) = predict_with(model, {path: group}, stages)
    title = (
        f"{model.recipe.name}, {group.machine} section {group.section:02d}: {prediction.verdict}, "
        f"score {prediction.score:.4g} against a threshold of {prediction.threshold:.4g}"
    )
    picture = Path(output or f"explain-{model.recipe.name}-{group.machine}-{path.stem}.png")
    write_atomically(picture, draw(title, findings.panels))
    return Explanation(picture, prediction, findings.sentence)


def _findings(clip: ExplainedClip) -> Findings:
    recipe = clip.detector.recipe
    if isinstance(recipe.scorer, NearestNeighbour):
        return explain_neighbours(clip, recipe.scorer)
    if recipe.network and not recipe.scorer.needs_bank and isinstance(recipe.features, LogMel):
        from dcase_asd.explanation.of_networks import explain_network

        return explain_network(clip)
    raise UserError(
        f"The scorer '{recipe.scorer.kind}' has no picture. Use a recipe that scores by its network or by nearest "
        "neighbours, such as protopnet, dense-ae or spectral-knn."
    )
