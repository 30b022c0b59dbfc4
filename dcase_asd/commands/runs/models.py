"""Fitting the planned models, and saving them in the run."""

from collections.abc import Iterator, Sequence

from dcase_asd.challenge.editions import Group, Part, Section
from dcase_asd.commands.runs.networks import needs_training, train_missing_networks, trained_network
from dcase_asd.commands.runs.parts import parts_of
from dcase_asd.commands.runs.promises import promises, tell_promises
from dcase_asd.commands.runs.work import Work
from dcase_asd.data.dataset import Clip
from dcase_asd.detection.detector import Detector
from dcase_asd.detection.fitting import clips_by_bank, fit_bank, with_scorer, without_scorer
from dcase_asd.detection.fusion import Fusion, Member, Model, fit_fusion, join_parts
from dcase_asd.detection.plan import DetectorPlan, ModelPlan
from dcase_asd.detection.recipe.schema import FusionRecipe
from dcase_asd.detection.records import LinkedModel
from dcase_asd.detection.scorers.base import Bank
from dcase_asd.detection.scorers.neighbours import NearestNeighbour
from dcase_asd.detection.table import Rows, ScoreTable
from dcase_asd.detection.training_set import TrainingSet
from dcase_asd.features.profile import sounds
from dcase_asd.features.sound_views import SoundViews
from dcase_asd.networks.training.jobs import arrays_digest
from dcase_asd.support.errors import UserError, bulleted
from dcase_asd.support.files import fingerprint
from dcase_asd.workspace.model_file import model_bytes, read_arrays
from dcase_asd.workspace.records import ModelStamp
from dcase_asd.workspace.run import Run

_SCORER = NearestNeighbour(
    distance="euclidean", per_band=True, density="ratio", density_shrinkage=True, least_density=0.5, largest_bank=4000
)


def train_models(work: Work) -> None:
    """Bring every planned model up to date. The caller holds the run's lock."""
    failures = train_missing_networks(work, [detector for plan in missing_models(work) for detector in plan.detectors])
    save_ready_models(work)
    if failures:
        raise UserError(bulleted(f"Some models of {work.run.name} failed; the others are kept.", failures))


def has_any_model(work: Work) -> bool:
    """Whether one of the planned models is there, or can be saved without training a network."""
    missing = missing_models(work)
    return len(missing) < len(work.plan) or any(_is_ready(work, plan) for plan in missing)


def save_ready_models(work: Work) -> None:
    for content, stamp in ready_models(work):
        before = promises(work.run, stamp.sections)
        work.run.save_model(content, stamp)
        tell_promises(work, before, stamp.sections)


def ready_models(work: Work) -> Iterator[tuple[bytes, ModelStamp]]:
    """Fits the missing models that need no training of a network. Nothing is saved."""
    for plan in missing_models(work):
        if _is_ready(work, plan):
            detectors = [
                join_parts([_fit_detector(work, part) for part in parts_of(work, one)]) for one in plan.detectors
            ]
            model = (
                _fit_fusion(work, work.recipe, plan, detectors)
                if isinstance(work.recipe, FusionRecipe)
                else detectors[0]
            )
            tuning = model.record.tuning if isinstance(model, Fusion) else None
            stamp = ModelStamp(scope=plan.scope, sections=plan.sections, scores_key=_scores_key(model), tuning=tuning)
            yield model_bytes(model.record, model.arrays), stamp


def export_models(run: Run) -> None:
    """Give the run whole model files with its own thresholds, where it uses those of a run with other thresholds."""
    for model in set(run.current_models().values()) - set(run.own_models().values()):
        stamp = ModelStamp(scope=model.scope, sections=model.sections, scores_key=model.scores_key, tuning=model.tuning)
        run.save_model(model_bytes(run.record(model), read_arrays(model.path)), stamp)


def missing_models(work: Work) -> list[ModelPlan]:
    saved = {(model.scope, model.sections) for model in work.run.current_models().values()}
    return [plan for plan in work.plan if (plan.scope, plan.sections) not in saved]


def _is_ready(work: Work, plan: ModelPlan) -> bool:
    return not any(needs_training(work, detector) for detector in plan.detectors)


def _fit_fusion(work: Work, recipe: FusionRecipe, plan: ModelPlan, detectors: Sequence[Model]) -> Fusion:
    run, members = work.run, []
    for own, detector in zip(plan.detectors, detectors, strict=True):
        sections = [section for section in own.sections if section in plan.sections]
        files = run.dataset.score_files() if run.system.reads_test_clips else []
        test = {
            group: _test_rows(work, detector, part, group) for part, group in files if Section.of(group) in sections
        }
        table = ScoreTable(test, dict.fromkeys(sections, detector.record.held_out))
        members.append(Member(own.recipe.name, own.weight, table, dict.fromkeys(sections, detector.record)))
    links: list[LinkedModel] = []
    for member in run.members:
        for section in plan.sections if recipe.standardise == "training" else ():
            member.check_held_out(section)
        members.append(Member(member.name, member.weight, member.table, member.records, is_finished=True))
        links += member.links(plan.sections, run.folder / "models")
    records = [detector.record for detector in detectors]
    return Fusion(fit_fusion(recipe, plan, members, run.dataset, run.seed, records, links), detectors)


def _test_rows(work: Work, detector: Model, part: Part, group: Group) -> Rows:
    clips = work.run.dataset.test_clips(part)[group]
    return dict(zip((clip.name for clip in clips), work.rows(detector, clips), strict=True))


def _fit_detector(work: Work, plan: DetectorPlan) -> Detector:
    dataset, training = work.run.dataset, work.training_set(plan)
    filters = work.stages.filters(plan.recipe.features)
    detector = without_scorer(training, trained_network(work, plan), filters, work.request.device)
    banks = {}
    for name, rows in clips_by_bank(training).items():
        clips = [training.clips[row] for row in rows]
        segments, groups = [dataset.segment(clip) for clip in clips], [dataset.group_of(clip) for clip in clips]
        banks[name] = fit_bank(training, detector, rows, work.stages.embeddings(detector, segments, groups))
    return with_scorer(training, detector, banks, _unusualness(work, training))


def _unusualness(work: Work, training: TrainingSet) -> dict[Clip, float] | None:
    """By nearest neighbours in the sound views, because a network learns a faulty training clip like any other.

    None for the challenge's data, for stored embeddings, and where the recipe's held-out scores are of that kind.
    """
    recipe = training.plan.recipe
    is_alike = isinstance(recipe.features, SoundViews) and not recipe.network
    if is_alike or not (training.rules.is_editable and sounds(training.profiles)):
        return None
    views, folds = SoundViews(channel=recipe.features.channel_number), training.folds_for(None)
    scores: dict[Clip, float] = {}
    for section in training.plan.sections:
        rows = training.sections[section]
        clips = [training.clips[row] for row in rows]
        features = work.stages.features(views, [work.run.dataset.segment(clip) for clip in clips])
        bank = Bank(features.stacked(), training.is_target[rows], {}, 0)
        _, held_out = _SCORER.fit_with_held_out(bank, training.splits(folds, rows))
        scores |= dict(zip(clips, held_out.tolist(), strict=True))
    return scores


def _scores_key(model: Model) -> str:
    """All that a model's scores depend on, which its thresholds are not part of."""
    record = model.record.model_dump(mode="json", include={"scales", "linked"})
    recipe = {key: value for key, value in model.record.recipe.items() if key not in ("name", "summary", "threshold")}
    return fingerprint(recipe, arrays_digest(model.arrays), [clip.score for clip in model.record.held_out], record)
