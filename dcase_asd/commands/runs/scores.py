"""A score for every test clip, written as the challenge's CSVs."""

from collections.abc import Sequence

from dcase_asd.challenge.editions import Group, Part, Section, rows_by_section
from dcase_asd.commands.runs.work import Work
from dcase_asd.data.dataset import Clip, Scope
from dcase_asd.data.scan import copies_in_test_set
from dcase_asd.detection import relations
from dcase_asd.detection.fusion import Model
from dcase_asd.features.profile import sounds
from dcase_asd.monitoring.usual_sound import lack_of_signal
from dcase_asd.support.errors import listing
from dcase_asd.workspace.model_file import load_model
from dcase_asd.workspace.run import SavedModel


def write_scores(work: Work) -> None:
    """Write the score files that are missing or out of date. The caller holds the run's lock."""
    run, models = work.run, work.run.current_models()
    if untrained := sorted({group.machine for _, group in work.score_files if Section.of(group) not in models}):
        raise run.lacks_model(untrained)
    pending: dict[SavedModel, dict[tuple[Part, str], list[Group]]] = {}
    for part, group in work.score_files:
        if run.has_csv("anomaly_score", part, group, saved := models[Section.of(group)]):
            continue
        if rows := run.known_rows(part, group, saved):
            run.save_scores(part, group, saved, rows)
        else:
            pending.setdefault(saved, {}).setdefault((part, group.machine), []).append(group)
    for saved, batches in pending.items():
        model = load_model(saved.path, work.request.device, with_linked=False)
        for (part, _), groups in batches.items():
            _score_groups(work, saved, model, part, groups)


def _score_groups(work: Work, saved: SavedModel, model: Model, part: Part, groups: Sequence[Group]) -> None:
    by_group = work.run.dataset.test_clips(part)
    clips = [clip for group in groups for clip in by_group[group]]
    tables = [member.table.test for member in work.run.members]
    finished = [[table[group][clip.name] for group in groups for clip in by_group[group]] for table in tables]
    rows = dict(zip(clips, work.rows(model, clips, finished), strict=True))
    _check_test_clips(work, model, clips)
    for group in groups:
        work.run.save_scores(part, group, saved, {clip.name: rows[clip] for clip in by_group[group]})


def _check_test_clips(work: Work, model: Model, clips: Sequence[Clip]) -> None:
    """Copies among a user's own test clips are refused. An edition's clips cannot be changed, so they are named."""
    dataset, copied, overlapping = work.run.dataset, [], []
    for section, rows in rows_by_section(clips).items():
        if not (detectors := model.detectors_for(section)):  # the members of the fusion have been checked
            continue
        training = dataset.training_clips(Scope(*section))
        both = [*training, *(clips[row] for row in rows)]
        profiles = work.stages.profiles(detectors[0].features, [dataset.segment(clip) for clip in both])
        silent = {row for row, profile in enumerate(sounds(profiles)) if lack_of_signal(profile)}
        copies, overlaps = (
            {later for earlier, later in pairs if earlier < len(training) <= later and later not in silent}
            for pairs in (relations.copies(profiles), relations.overlaps(sounds(profiles)))
        )
        copied += [dataset.file(both[row]) for row in sorted(copies)]
        overlapping += [dataset.file(both[row]) for row in sorted(overlaps - copies)]
    if copied and dataset.rules.is_editable:
        raise copies_in_test_set(copied)
    for files, relation in ((copied, "are copies of"), (overlapping, "share sound with")):
        if files:
            work.request.progress.note(
                f"{len(files)} test clip(s) {relation} training clips, so they look more normal than new sound would: "
                f"{listing(files, 4)}."
            )
