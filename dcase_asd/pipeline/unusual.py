"""Finding the most unusual of a user's training clips, among which a fault may hide."""

from dcase_asd.data.dataset import Clip
from dcase_asd.detectors.training_set import TrainingSet
from dcase_asd.features.spectral_views import SpectralViews
from dcase_asd.pipeline.resolve import ResolvedRecipe
from dcase_asd.scoring.base import Bank
from dcase_asd.scoring.neighbours import NearestNeighbour

_SCORER = NearestNeighbour(distance="euclidean", per_band=True, density="ratio", density_shrinkage=True)


def unusualness(resolved: ResolvedRecipe, training: TrainingSet) -> dict[Clip, float] | None:
    """By nearest neighbours in the spectral views, because a network learns a faulty training clip like any other.

    None for the challenge's data, for stored embeddings, and where the recipe's held-out scores are of that kind.
    """
    recipe = training.plan.recipe
    is_alike = isinstance(recipe.features, SpectralViews) and not recipe.network
    if training.edition.is_challenge or is_alike or not training.profiles[0].is_sound:
        return None
    views, folds = SpectralViews(channel=recipe.features.channel), training.folds_for(None)
    scores: dict[Clip, float] = {}
    for section in training.plan.sections:
        rows = training.sections[section]
        clips = [training.clips[row] for row in rows]
        features = resolved.stages.features(views, [resolved.run.dataset.segment(clip) for clip in clips])
        bank = Bank(features.stacked(), training.is_target[rows], {}, 0)
        _, held_out = _SCORER.fit_with_held_out(bank, training.splits(folds, rows))
        scores |= dict(zip(clips, held_out.tolist(), strict=True))
    return scores
