"""The third stage: a score for every test clip, written as the challenge's CSVs."""

from collections.abc import Sequence

from dcase_asd.challenge.editions import PARTS, Group, Part, Section, rows_by_section
from dcase_asd.challenge.score_files import scores_csv
from dcase_asd.commands.runs.resolve import ResolvedRecipe
from dcase_asd.data.dataset import Clip, Scope
from dcase_asd.data.scan import copies_in_test_set
from dcase_asd.detection import relations
from dcase_asd.detection.fusion import Model
from dcase_asd.monitoring.usual_sound import lack_of_signal
from dcase_asd.support.errors import listing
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


def check_test_clips(resolved: ResolvedRecipe, model: Model, clips: Sequence[Clip]) -> None:
    """Copies among a user's own test clips are refused. An edition's clips cannot be changed, so they are named."""
    dataset, copied, overlapping = resolved.run.dataset, [], []
    for section, rows in rows_by_section(clips).items():
        training = dataset.training_clips(Scope(*section))
        both = [*training, *(clips[row] for row in rows)]
        features = model.detectors_for(section)[0].features
        profiles = resolved.stages.profiles(features, [dataset.segment(clip) for clip in both])
        copies, overlaps = (
            {
                later
                for earlier, later in pairs
                if earlier < len(training) <= later and not lack_of_signal(profiles[later])
            }
            for pairs in (relations.copies(profiles), relations.overlaps(profiles))
        )
        copied += [dataset.file(both[row]) for row in sorted(copies)]
        overlapping += [dataset.file(both[row]) for row in sorted(overlaps - copies)]
    if copied and not dataset.edition.is_challenge:
        raise copies_in_test_set(copied)
    for files, relation in ((copied, "are copies of"), (overlapping, "share sound with")):
        if files:
            resolved.request.progress.note(
                f"{len(files)} test clip(s) {relation} training clips, so they look more normal than new sound would: "
                f"{listing(files, 4)}."
            )
