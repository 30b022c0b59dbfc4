"""Finding test clips that hold the sound of training clips. It changes no score."""

from collections.abc import Sequence

from dcase_asd.challenge.editions import rows_by_section
from dcase_asd.data.dataset import Clip, Scope
from dcase_asd.data.scan import copies_in_test_set
from dcase_asd.detectors import relations
from dcase_asd.detectors.fusion import Model
from dcase_asd.detectors.usual_sound import lack_of_signal
from dcase_asd.errors import listing
from dcase_asd.pipeline.resolve import ResolvedRecipe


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
