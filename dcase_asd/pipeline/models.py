"""The second stage: fitting the planned models, and saving them in the run."""

from dcase_asd.detectors.arrays import arrays_digest
from dcase_asd.detectors.calibration import calibrate
from dcase_asd.detectors.detector import Detector
from dcase_asd.detectors.fitting import clips_by_bank, fit_bank, with_scorer, without_scorer
from dcase_asd.detectors.fusion import Model, fit_fusion
from dcase_asd.detectors.plan import DetectorPlan, ModelPlan
from dcase_asd.errors import UserError, bulleted
from dcase_asd.files import fingerprint
from dcase_asd.pipeline.networks import needs_training, train_missing_networks, trained_network
from dcase_asd.pipeline.resolve import ResolvedRecipe
from dcase_asd.pipeline.unusual import unusualness
from dcase_asd.recipe.schema import Ensemble
from dcase_asd.workspace.model_file import model_bytes, read_model, read_model_record
from dcase_asd.workspace.records import ModelStamp
from dcase_asd.workspace.run import Run, SavedModel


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
