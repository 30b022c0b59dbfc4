"""The third stage: a score for every test clip, written as the challenge's CSVs."""

from collections.abc import Sequence

from dcase_asd.challenge.editions import PARTS, Group, Part, Section
from dcase_asd.challenge.score_files import scores_csv
from dcase_asd.detectors.fusion import Model
from dcase_asd.pipeline.leaks import check_test_clips
from dcase_asd.pipeline.resolve import ResolvedRecipe
from dcase_asd.workspace.model_file import load_model
from dcase_asd.workspace.records import ClipNotes
from dcase_asd.workspace.run import SavedModel


def write_scores(resolved: ResolvedRecipe) -> None:
    """Write the score files that are missing or out of date. The caller holds the run's lock."""
    run, models = resolved.run, resolved.run.current_models()
    wanted = [(p, group) for p in PARTS for group in run.dataset.test_clips(p) if group.machine in resolved.machines]
    if untrained := sorted({group.machine for _, group in wanted if Section.of(group) not in models}):
        raise run.lacks_model(untrained)
    pending: dict[SavedModel, dict[tuple[Part, str], list[Group]]] = {}
    for part, group in wanted:
        saved = models[Section.of(group)]
        if not (run.has_csv("anomaly_score", part, group, saved) or _copy_scores(resolved, part, group, saved)):
            pending.setdefault(saved, {}).setdefault((part, group.machine), []).append(group)
    for saved, batches in pending.items():
        model = load_model(saved.path, resolved.request.device)
        for (part, _), groups in batches.items():
            _score_groups(resolved, saved, model, part, groups)


def _score_groups(
    resolved: ResolvedRecipe, saved: SavedModel, model: Model, part: Part, groups: Sequence[Group]
) -> None:
    dataset = resolved.run.dataset
    clips = [clip for group in groups for clip in dataset.test_clips(part)[group]]
    segments, own_groups = [dataset.segment(clip) for clip in clips], [dataset.group_of(clip) for clip in clips]
    assessments = dict(zip(clips, resolved.stages.assessments(model, segments, own_groups), strict=True))
    check_test_clips(resolved, model, clips)
    scores = dict(zip(clips, resolved.stages.scores(model, segments, own_groups).tolist(), strict=True))
    for group in groups:
        own = dataset.test_clips(part)[group]
        notes = ClipNotes(
            target=tuple(clip.name for clip in own if assessments[clip].domain == "target"),
            no_verdict={clip.name: cause for clip in own if (cause := assessments[clip].no_verdict)},
        )
        resolved.run.save_scores(part, group, saved, scores_csv({clip.name: scores[clip] for clip in own}), notes)


def _copy_scores(resolved: ResolvedRecipe, part: Part, group: Group, saved: SavedModel) -> bool:
    """Take the file from a run that differs only in its threshold, if one has it."""
    for other in resolved.same_scores:
        if other.has_csv("anomaly_score", part, group, saved):
            content = other.csv_path("anomaly_score", part, group).read_bytes()
            resolved.run.save_scores(part, group, saved, content, other.clip_notes(part, group))
            return True
    return False
