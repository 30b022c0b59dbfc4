"""The second stage: fitting the planned models, and saving them in the run."""

from dcase_asd.commands.runs.networks import needs_training, train_missing_networks, trained_network
from dcase_asd.commands.runs.resolve import ResolvedRecipe
from dcase_asd.data.dataset import Clip
from dcase_asd.detection.arrays import arrays_digest
from dcase_asd.detection.detector import Detector
from dcase_asd.detection.fitting import clips_by_bank, fit_bank, with_scorer, without_scorer
from dcase_asd.detection.fusion import Model, fit_fusion
from dcase_asd.detection.plan import DetectorPlan, ModelPlan
from dcase_asd.detection.recipe.schema import Ensemble
from dcase_asd.detection.scorers.base import Bank
from dcase_asd.detection.scorers.neighbours import NearestNeighbour
from dcase_asd.detection.thresholds import calibrate
from dcase_asd.detection.training_set import TrainingSet
from dcase_asd.features.spectral_views import SpectralViews
from dcase_asd.support.errors import UserError, bulleted
from dcase_asd.support.files import fingerprint
from dcase_asd.workspace.model_file import model_bytes, read_model, read_model_record
from dcase_asd.workspace.records import ModelStamp
from dcase_asd.workspace.run import Run, SavedModel

_SCORER = NearestNeighbour(distance="euclidean", per_band=True, density="ratio", density_shrinkage=True)


def train_models(resolved: ResolvedRecipe) -> None:
    """Bring every planned model up to date. The caller holds the run's lock."""
    to_fit = [plan for plan in _missing(resolved) if _with_another_threshold(resolved, plan) is None]
    failures = train_missing_networks(resolved, [detector for plan in to_fit for detector in plan.detectors])
    save_ready_models(resolved)
    if failures:
        raise UserError(bulleted(f"Some models of {resolved.run.name} failed; the others are kept.", failures))


def is_ready(resolved: ResolvedRecipe, plan: ModelPlan) -> bool:
    """Whether the model can be saved without training a network."""
    if _with_another_threshold(resolved, plan):
        return True
    return not any(needs_training(resolved, detector) for detector in plan.detectors)


def save_ready_models(resolved: ResolvedRecipe) -> None:
    for plan in _missing(resolved):
        if other := _with_another_threshold(resolved, plan):
            _save_with_new_thresholds(resolved, plan, other)
        elif is_ready(resolved, plan):
            model = _fit(resolved, plan)
            stamp = ModelStamp(scope=plan.scope, sections=plan.sections, scores_key=_scores_key(model))
            resolved.run.save_model(model_bytes(model.record, model.arrays), stamp)


def _missing(resolved: ResolvedRecipe) -> list[ModelPlan]:
    saved = _by_plan(resolved.run)
    return [plan for plan in resolved.plan if (plan.scope, plan.sections) not in saved]


def _by_plan(run: Run) -> dict[object, SavedModel]:
    return {(model.scope, model.sections): model for model in run.current_models().values()}


def _with_another_threshold(resolved: ResolvedRecipe, plan: ModelPlan) -> SavedModel | None:
    for run in resolved.same_scores:
        model = _by_plan(run).get((plan.scope, plan.sections))
        # A detector of format 1 cannot tell the domains apart, and may have held out related clips.
        if model and (not resolved.recipe.threshold.per_domain or read_model_record(model.path).detectors[0].sounds):
            return model
    return None


def _save_with_new_thresholds(resolved: ResolvedRecipe, plan: ModelPlan, other: SavedModel) -> None:
    recipe = resolved.recipe if isinstance(resolved.recipe, Ensemble) else plan.detectors[0].recipe
    record, arrays = read_model(other.path)
    changes = {
        "recipe": recipe.model_dump(mode="json"),
        "calibrations": calibrate(recipe.threshold, record.held_out, plan.sections),
    }
    stamp = ModelStamp(scope=plan.scope, sections=plan.sections, scores_key=other.scores_key)
    resolved.run.save_model(model_bytes(record.model_copy(update=changes), arrays), stamp)


def _fit(resolved: ResolvedRecipe, plan: ModelPlan) -> Model:
    detectors = [_fit_detector(resolved, detector) for detector in plan.detectors]
    if isinstance(resolved.recipe, Ensemble):
        return fit_fusion(resolved.recipe, plan, detectors, resolved.run.dataset, resolved.run.seed)
    return detectors[0]


def _fit_detector(resolved: ResolvedRecipe, plan: DetectorPlan) -> Detector:
    dataset, training = resolved.run.dataset, resolved.training_set(plan)
    detector = without_scorer(training, trained_network(resolved, plan), resolved.request.device)
    banks = {}
    for name, rows in clips_by_bank(training).items():
        clips = [training.clips[row] for row in rows]
        segments, groups = [dataset.segment(clip) for clip in clips], [dataset.group_of(clip) for clip in clips]
        banks[name] = fit_bank(training, detector, rows, resolved.stages.embeddings(detector, segments, groups))
    return with_scorer(training, detector, banks, unusualness(resolved, training))


def _scores_key(model: Model) -> str:
    recipe = {key: value for key, value in model.record.recipe.items() if key not in ("name", "summary", "threshold")}
    return fingerprint(recipe, arrays_digest(model.arrays), [clip.score for clip in model.record.held_out])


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
