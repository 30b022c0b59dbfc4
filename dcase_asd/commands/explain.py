"""`explain`: a picture of what made a clip's score."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Group, Section
from dcase_asd.commands.listening import Listener
from dcase_asd.commands.recordings import Recording, of_recordings
from dcase_asd.commands.saved_models import ModelChoice, saved_models
from dcase_asd.data.dataset import Segment
from dcase_asd.data.embedding_files import is_embedding
from dcase_asd.detection.detector import Detector
from dcase_asd.detection.fusion import Model
from dcase_asd.detection.scorers.neighbours import NearestNeighbour
from dcase_asd.evaluation.explanation.explained_clip import ExplainedClip, Findings
from dcase_asd.evaluation.explanation.of_neighbours import explain_neighbours
from dcase_asd.evaluation.explanation.picture import draw
from dcase_asd.features.log_mel import LogMel
from dcase_asd.monitoring.predictions import of_single_window
from dcase_asd.monitoring.stretches import Stretch
from dcase_asd.monitoring.verdicts import Prediction
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import write_atomically
from dcase_asd.support.options import takes
from dcase_asd.support.progress import Progress
from dcase_asd.support.times import clock_time, parse_time
from dcase_asd.workspace.clips import ClipStages


class Explanation(NamedTuple):
    picture: Path
    prediction: Prediction
    sentence: str


@dataclass(frozen=True)
class ExplainRequest(ModelChoice):
    clip: str | Path
    output: str | Path | None = field(default=None, kw_only=True)
    at: str | float | None = field(default=None, kw_only=True)


@takes(ExplainRequest)
def explain(request: ExplainRequest) -> Explanation:
    """The model is chosen as for `predict`.

    :param output: a PNG file; by default one in the current folder, named after the recipe and the clip.
    :param at: a moment of a long recording, in seconds or as HH:MM:SS. By default its highest window is explained.
    """
    path, output = Path(request.clip), request.output
    if output is not None and Path(output).suffix.lower() != ".png":
        raise UserError(f"The picture is a PNG, so {output} must end with .png.")
    if is_embedding(path):
        raise UserError(f"{path} is a stored embedding, and a picture needs audio.")
    moment = None if request.at is None else parse_time(request.at)
    saved = saved_models(request)
    group = saved.group_of(path, request)
    model, recording = saved.load(Section.of(group), request.device), Recording(path, group)
    listener = Listener(model, Section.of(group), request.device)
    chosen = _chosen_stretch(listener, recording, moment, request.progress)
    if (segment := chosen.segment) is None:
        raise UserError(f"{path} has nothing to explain at {clock_time(chosen.start)}: {chosen.cause}.")
    (heard,) = listener.judge([(group, chosen)])
    stages, segment = ClipStages(request.device, request.progress), listener.with_every_channel(segment)
    detector, name = _shown_detector(model, stages, segment, group), model.record.recipe["name"]
    features = stages.features(detector.features, [segment])
    findings = _findings(ExplainedClip(segment, group, features, detector, saved.run.dataset if saved.run else None))
    prediction = of_single_window(recording.blank, heard)
    stretch = f"{clock_time(chosen.start)} to {clock_time(chosen.end)}"
    title = (
        f"{name}, {group.machine} section {group.section:02d}{f', {stretch}' if segment.stop else ''}: "
        f"{prediction.verdict}, score {prediction.score:.4g} against a threshold of {prediction.threshold:.4g}"
    )
    at = f"-at-{chosen.start:.0f}s" if segment.stop else ""
    picture = Path(output or f"explain-{name}-{group.machine}-{path.stem}{at}.png")
    write_atomically(picture, draw(title, findings.panels))
    sentences = [
        f"This is the window from {stretch}." if segment.stop else "",
        "" if detector.recipe.name == name else f"The picture shows the first member, {detector.recipe.name}.",
        f"It is of channel {detector.features.channel}." if len(set(listener.channels)) > 1 else "",
        findings.sentence,
    ]
    return Explanation(picture, prediction, " ".join(filter(None, sentences)))


def _chosen_stretch(listener: Listener, recording: Recording, moment: float | None, progress: Progress) -> Stretch:
    if moment is None:
        (prediction,) = of_recordings(listener, [recording], progress)
        if prediction.failed:
            raise UserError(str(prediction.cause))
        worst = max(prediction.windows, key=lambda one: (one.anomalous is not None, one.score is not None, one.score))
        return next(one for one in listener.stretches(recording.path) if one.start == worst.start)
    for stretch in listener.stretches(recording.path):
        if moment < stretch.end:
            return stretch
    if moment > stretch.end:
        raise UserError(f"{recording.path} ends at {clock_time(stretch.end)}, before {clock_time(moment)}.")
    return stretch


def _shown_detector(model: Model, stages: ClipStages, segment: Segment, group: Group) -> Detector:
    """A fusion's first member, and of several channels and bands the least normal."""
    if isinstance(model, Detector):
        return model
    members, number = model.members_for(Section.of(group)), 0
    if model.record.of_parts:
        rows = [stages.rows(one, [segment], [group])[0] for one in members]
        scales = model.record.scales_of(Section.of(group))
        ranks = [
            (not row.no_verdict, (row.score - one.mean) / one.spread) for row, one in zip(rows, scales, strict=True)
        ]
        number = ranks.index(max(ranks))
    return _shown_detector(members[number], stages, segment, group)


def _findings(clip: ExplainedClip) -> Findings:
    recipe = clip.detector.recipe
    if isinstance(recipe.scorer, NearestNeighbour):
        return explain_neighbours(clip, recipe.scorer)
    if recipe.network and not recipe.scorer.needs_bank and isinstance(recipe.features, LogMel):
        from dcase_asd.evaluation.explanation.of_networks import explain_network

        return explain_network(clip)
    raise UserError(
        f"The scorer '{recipe.scorer.kind}' has no picture on features '{recipe.features.kind}'. "
        "Use a recipe that scores by its network or by nearest neighbours, such as protopnet, dense-ae or spectral-knn."
    )
