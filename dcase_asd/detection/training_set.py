"""The clips that a detector really learns from, after those that would spoil it are set aside."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dcase_asd.challenge.editions import Rules, Section, rows_by_section
from dcase_asd.data.dataset import Clip, Dataset
from dcase_asd.data.labels import HIDDEN_ATTRIBUTES
from dcase_asd.detection import relations
from dcase_asd.detection.folds import NEVER_HELD_OUT, Folds, assign_folds
from dcase_asd.detection.plan import DetectorPlan
from dcase_asd.detection.records import ClassName
from dcase_asd.detection.scorers.base import Split
from dcase_asd.features.profile import Profile, sounds
from dcase_asd.monitoring.usual_sound import lack_of_signal
from dcase_asd.networks.specs import ClassifierSpec
from dcase_asd.networks.training.settings import Training
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.files import fingerprint

FEWEST_CLIPS = 3
_FEWEST_CLIPS_A_CLUSTER = 5  # on average


@dataclass(frozen=True)
class TrainingSet:
    plan: DetectorPlan
    dataset: Dataset
    clips: Sequence[Clip]
    profiles: Sequence[Profile]
    related: NDArray[np.int64]  # (pairs, 2): positions of clips that share sound or come from one recording
    silent: Sequence[Clip]  # these two were set aside
    copies: Sequence[Clip]

    @property
    def rules(self) -> Rules:
        return self.dataset.rules

    @cached_property
    def sections(self) -> dict[Section, list[int]]:
        """The positions of each section's clips."""
        return rows_by_section(self.clips)

    @cached_property
    def classes(self) -> tuple[ClassName, ...]:
        return tuple(sorted(set(self._class_of_each_clip)))

    def labels(self) -> NDArray[np.float32]:
        """One-hot, shaped (clips, classes)."""
        labels = np.zeros((len(self.clips), len(self.classes)), np.float32)
        if numbers := {name: number for number, name in enumerate(self.classes)}:
            labels[np.arange(len(self.clips)), [numbers[name] for name in self._class_of_each_clip]] = 1
        return labels

    @cached_property
    def _class_of_each_clip(self) -> list[ClassName]:
        spec = self.plan.recipe.network
        if not isinstance(spec, ClassifierSpec):
            return []
        names = list(map(self.plan.class_of, self.clips))
        for rows in self.sections.values() if spec.classes == "attributes" and spec.pseudo_attributes else ():
            hidden = [
                row for row in rows if names[row].attributes in HIDDEN_ATTRIBUTES and names[row].domain != "target"
            ]
            clusters = cluster_sounds([self.profiles[row] for row in hidden], spec.pseudo_attributes)
            for row, cluster in zip(hidden, clusters, strict=True):
                names[row] = names[row]._replace(attributes=f"cluster {cluster}")
        return names

    @cached_property
    def is_target(self) -> NDArray[np.bool_]:
        return np.array([clip.domain == "target" for clip in self.clips])

    @cached_property
    def folds(self) -> Folds:
        return self.folds_for(self.plan.recipe.training if self.plan.recipe.network else None)

    def folds_for(self, training: Training | None) -> Folds:
        folds = Folds(np.full(len(self.clips), NEVER_HELD_OUT), np.zeros(len(self.clips), bool))
        for of_section in self.sections.values():
            # Supplemental clips follow a section's training clips. They sound unlike test clips, so none is held out.
            rows = [row for row in of_section if self.clips[row].split == "train"]
            pairs = (self.related[np.isin(self.related, rows).all(axis=1)] - rows[0]).tolist()
            own = assign_folds(
                [self.clips[row] for row in rows], pairs, training, shuffled=not self.rules.follows_in_time
            )
            folds.numbers[rows], folds.for_target_only[rows] = own
        return folds

    def splits(self, folds: Folds, rows: list[int]) -> list[Split]:
        """For a bank of the clips at these positions."""
        chosen = [folds.numbers == fold for fold in sorted(set(folds.numbers[rows].tolist()) - {NEVER_HELD_OUT})]
        splits = [Split(fold[rows], self.with_relatives(fold)[rows]) for fold in chosen]
        if len(rows_by_section(self.clips[row] for row in rows)) > 1:  # a copy in another section must not vouch either
            twins = np.array([*relations.copies([self.profiles[row] for row in rows])], np.int64).reshape(-1, 2)
            for split in splits:
                split.left_out[twins[split.scored[twins].any(axis=1)]] = True
        return splits

    def with_relatives(self, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The clips that must not be fitted on while the chosen ones are held out; shaped (clips,)."""
        wider = chosen.copy()
        wider[self.related[chosen[self.related].any(axis=1)]] = True
        for section, rows in self.sections.items():
            if wider[rows].all():
                raise UserError(
                    f"The training clips of {self.rules.section_name(section)} all overlap, so none can be held out "
                    "to set a threshold. Record for longer."
                )
        return wider

    @cached_property
    def held_out(self) -> NDArray[np.bool_]:
        return self.folds.numbers != NEVER_HELD_OUT

    @cached_property
    def network_key(self) -> str:
        """Recipes that differ only in their scorer or threshold share a trained network."""
        return self._key(self.plan.recipe.training.changed_settings())

    @cached_property
    def kept_epochs_key(self) -> str:
        return fingerprint("kept epochs", self._key(self.plan.recipe.training.settings_on_the_way()))

    def _key(self, settings: Mapping[str, object]) -> str:
        recipe = self.plan.recipe
        assert recipe.network
        training = {key: value for key, value in settings.items() if key != "target_held_out"}
        parts = (recipe.features.identity(), recipe.network.identity(), training)
        noise = self.dataset.supplemental_clips(self.plan.scope, "noise") if recipe.training.needs_noise_clips else []
        key = fingerprint(
            parts, self.plan.seed, self.dataset.fingerprint([*self.clips, *noise], recipe.inputs(self.rules))
        )
        if not self.rules.follows_in_time and not len(self.related) and not self.folds.for_target_only.any():
            return key  # the held-out clips follow from the names alone
        return fingerprint(key, self.held_out.tolist(), self.with_relatives(self.held_out).tolist())


def screen(plan: DetectorPlan, dataset: Dataset, profiles: Sequence[Profile]) -> TrainingSet:
    """:param profiles: of the plan's clips."""
    rules = dataset.rules
    kept: list[int] = []
    silent: list[int] = []
    copies: list[int] = []
    related: list[relations.Pair] = []
    for section, rows in rows_by_section(plan.clips).items():
        audible = audible_rows(rows, profiles)
        copied = (
            {audible[later] for _, later in relations.copies([profiles[row] for row in audible])} if audible else set()
        )
        own = [row for row in audible if row not in copied]
        without_signal = sorted(set(rows) - set(audible))
        if len(own) < FEWEST_CLIPS and section in plan.sections:
            raise _too_few_clips(plan, rules, section, len(own), [plan.clips[row] for row in without_signal])
        pairs = set() if not own else _related([plan.clips[row] for row in own], [profiles[row] for row in own], rules)
        related += [(len(kept) + one, len(kept) + other) for one, other in sorted(pairs)]
        kept, silent, copies = kept + own, silent + without_signal, copies + sorted(copied)
    clips, silent_clips, copied_clips = ([plan.clips[row] for row in rows] for rows in (kept, silent, copies))
    pairs_array = np.array(related, np.int64).reshape(-1, 2)
    return TrainingSet(plan, dataset, clips, [profiles[row] for row in kept], pairs_array, silent_clips, copied_clips)


def audible_rows(rows: list[int], profiles: Sequence[Profile]) -> list[int]:
    if not (heard := sounds(profiles[row] for row in rows)):
        return rows
    if not (loud := {row: one for row, one in zip(rows, heard, strict=True) if not lack_of_signal(one)}):
        return []
    level, gaps = np.median([(one.level, one.gaps) for one in loud.values()], axis=0).tolist()
    # Where most clips have gaps, those are part of the sound.
    return [row for row, one in loud.items() if not lack_of_signal(one, level, 1.0 if gaps else 0.0)]


def _related(clips: Sequence[Clip], profiles: Sequence[Profile], rules: Rules) -> set[relations.Pair]:
    pairs = relations.overlaps(sounds(profiles))
    if rules.follows_in_time:
        whole = [row for row, clip in enumerate(clips) if clip.stop is None]
        alike = relations.near_twins([profiles[row] for row in whole])
        alike |= relations.named_alike([clips[row].name for row in whole])
        pairs |= {(whole[one], whole[other]) for one, other in alike}
    return pairs | relations.adjacent(clips)


def _too_few_clips(plan: DetectorPlan, rules: Rules, section: Section, count: int, silent: Sequence[Clip]) -> UserError:
    message = (
        f"{rules.section_name(section)} has {count} different training clip(s). "
        f"A model and its threshold need at least {FEWEST_CLIPS}."
    )
    if not silent:
        return UserError(f"{message} Record for longer, or prepare with a shorter --segment SECONDS.")
    channel = plan.recipe.features.channel_number
    hint = (
        " If the sound is on another channel, choose it with --set features.channel=N."
        if silent[0].audio.channels > 1
        else ""
    )
    return UserError(f"{message} Channel {channel} is silent in {listing((clip.name for clip in silent), 3)}.{hint}")


def cluster_sounds(profiles: Sequence[Profile], count: int) -> list[int]:
    """Each clip's cluster, by Ward's method on the mean spectra."""
    count = min(count, len(profiles) // _FEWEST_CLIPS_A_CLUSTER)
    if count < 2:
        return [1] * len(profiles)
    from scipy.cluster.hierarchy import fcluster, ward

    return fcluster(ward(np.array([profile.outline for profile in profiles])), count, "maxclust").tolist()
