"""`explain`: a picture of what made a clip's score."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Section
from dcase_asd.commands.listening import Listener
from dcase_asd.commands.predict import predict_with
from dcase_asd.commands.saved_models import ModelChoice, saved_models
from dcase_asd.data.audio import check_audio, with_sound
from dcase_asd.data.dataset import Segment
from dcase_asd.detection.scorers.neighbours import NearestNeighbour
from dcase_asd.evaluation.explanation.explained_clip import ExplainedClip, Findings
from dcase_asd.evaluation.explanation.of_neighbours import explain_neighbours
from dcase_asd.evaluation.explanation.picture import draw
from dcase_asd.features.log_mel import LogMel
from dcase_asd.monitoring.recordings import Recording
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
    moment = None if request.at is None else parse_time(request.at)
    saved, found = saved_models(request), check_audio(path)
    group = saved.group_of(path, request)
    model, recording = saved.load(Section.of(group), request.device), Recording(path, group, found)
    listener = Listener(model, request.device)
    (segment,) = with_sound([_chosen_segment(listener, recording, moment, request.progress)])
    detector, name = model.detectors_for(Section.of(group))[0], model.record.recipe["name"]
    stages = ClipStages(request.device, request.progress)
    (window,) = listener.judge([(recording, segment)], stages)
    features = stages.features(detector.features, [segment])
    findings = _findings(ExplainedClip(segment, group, features, detector, saved.run.dataset if saved.run else None))
    prediction = listener.prediction(recording, [window])
    stretch = f"{clock_time(window.start)} to {clock_time(window.end)}"
    title = (
        f"{name}, {group.machine} section {group.section:02d}{f', {stretch}' if segment.stop else ''}: "
        f"{prediction.verdict}, score {prediction.score:.4g} against a threshold of {prediction.threshold:.4g}"
    )
    at = f"-at-{window.start:.0f}s" if segment.stop else ""
    picture = Path(output or f"explain-{name}-{group.machine}-{path.stem}{at}.png")
    write_atomically(picture, draw(title, findings.panels))
    sentences = [
        f"This is the window from {stretch}." if segment.stop else "",
        "" if detector is model else f"The picture shows the first member, {detector.recipe.name}.",
        findings.sentence,
    ]
    return Explanation(picture, prediction, " ".join(filter(None, sentences)))


def _chosen_segment(listener: Listener, recording: Recording, moment: float | None, progress: Progress) -> Segment:
    segments = listener.segments(recording)
    if moment is not None:
        if moment > recording.seconds:
            raise UserError(f"{recording.path} ends at {clock_time(recording.seconds)}, before {clock_time(moment)}.")
        return next((segment for segment in segments if moment < recording.times(segment)[1]), segments[-1])
    if len(segments) == 1:
        return segments[0]
    windows = predict_with(listener, [recording], progress)[0].windows
    return segments[max(range(len(windows)), key=lambda n: (windows[n].anomalous is not None, windows[n].score))]


def _findings(clip: ExplainedClip) -> Findings:
    recipe = clip.detector.recipe
    if isinstance(recipe.scorer, NearestNeighbour):
        return explain_neighbours(clip, recipe.scorer)
    if recipe.network and not recipe.scorer.needs_bank and isinstance(recipe.features, LogMel):
        from dcase_asd.evaluation.explanation.of_networks import explain_network

        return explain_network(clip)
    raise UserError(
        f"The scorer '{recipe.scorer.kind}' has no picture. Use a recipe that scores by its network or by nearest "
        "neighbours, such as protopnet, dense-ae or spectral-knn."
    )
