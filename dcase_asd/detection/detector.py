"""A fitted detector: from a clip's features to its embedding, and from that to its score."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dcase_asd.challenge.editions import Group, Section, rows_by_section
from dcase_asd.detection.recipe.schema import Recipe
from dcase_asd.detection.records import ClassName, DetectorRecord, SectionSound
from dcase_asd.detection.scorers.base import Scorer, Scores
from dcase_asd.detection.table import Row, normal_scores
from dcase_asd.features.base import Embeddings, Features
from dcase_asd.features.feature_set import FeatureSet
from dcase_asd.features.profile import EmbeddingProfile, Profile
from dcase_asd.monitoring.usual_sound import lack_of_signal
from dcase_asd.networks.specs import Shape, State
from dcase_asd.networks.training.jobs import Examples, arrays_digest
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.files import fingerprint
from dcase_asd.support.parallel import threaded_map
from dcase_asd.support.progress import Progress

if TYPE_CHECKING:
    from dcase_asd.networks.base import Network

_VALUES_WORTH_THREADS = 2**19  # against a smaller bank, a clip's score is mostly Python, which threads slow down


@dataclass(frozen=True)
class Detector:
    """It is given a clip's features and its `Group`: no name, no label, no attributes and no other test clip."""

    record: DetectorRecord
    recipe: Recipe
    arrays: State = field(repr=False)
    device: str = "auto"

    @cached_property
    def features(self) -> Features:
        return self.recipe.features.with_filters(strip_prefix("filters", self.arrays))

    @cached_property
    def network(self) -> "Network":
        from dcase_asd.networks.training.inference import load_network

        assert self.recipe.network
        shape = Shape(self.record.window_frames, self.record.feature_size, len(self.record.classes), self._channels)
        return load_network(self.recipe.network, shape, strip_prefix("network", self.arrays), self.device)

    @cached_property
    def embedding_key(self) -> str:
        """All that a network's embeddings depend on, besides the clip. The scorer's settings are not part of it."""
        assert self.recipe.network
        components = (self.recipe.features.identity(), self.recipe.network.identity())
        weights = arrays_digest(strip_prefix("network", self.arrays))
        return fingerprint(
            components, weights, self.recipe.scorer.reads, self.record.window_frames, self.record.classes
        )

    def embed(self, features: FeatureSet, groups: Sequence[Group], progress: Progress) -> Embeddings:
        if self.recipe.network is None:
            embeddings = np.stack([self.features.embed(features[clip]) for clip in range(len(features))])
            return embeddings * self.record.stored.gain if self.record.stored else embeddings
        from dcase_asd.networks.training.inference import embed_clips

        with progress.task(f"Scoring {groups[0].machine}", len(groups)) as task:
            return embed_clips(self.network, self.recipe.scorer.reads, self.examples(features, groups), task)

    def for_export(self) -> "Detector":
        """The same detector, whose `embed` gives the network's embedding even if its scorer reads a score."""
        if self.recipe.network is None or "embed" not in self.recipe.network.outputs:
            return self
        return replace(self, recipe=self.recipe.model_copy(update={"scorer": Scorer(kind="export")}))

    def score(self, embeddings: Embeddings, groups: Sequence[Group]) -> Scores:
        from threadpoolctl import threadpool_limits

        scores = np.empty(len(groups))
        with threadpool_limits(1):
            for section, rows in rows_by_section(groups).items():
                state = self.scorer_state(section)
                threads = None if sum(array.size for array in state.values()) > _VALUES_WORTH_THREADS else 1
                each = threaded_map(partial(self.recipe.scorer.score, state), embeddings[rows, None], threads=threads)
                scores[rows] = [own[0] for own in each]
        return scores

    def detectors_for(self, section: Section) -> list["Detector"]:
        return [self]

    def small_change(self, section: Section) -> float:
        return self.recipe.scorer.small_change(statistics.median(normal_scores(self.record.held_out, section)))

    def sound_of(self, section: Section) -> SectionSound | None:
        return next((one for one in self.record.sounds if Section.of(one) == section), None)

    def assess(self, profile: Profile, group: Group, rate: int | None) -> Row:
        """What a clip's own sound says about how to read its score, which the row still lacks.

        :param rate: of the clip's file.
        """
        sound, channel = self.sound_of(Section.of(group)), self.features.channel_number
        domain = group.domain
        if domain is None and sound and sound.domains:
            domain = "target" if sound.domains.is_target(profile.outline) else "source"
        if isinstance(profile, EmbeddingProfile):
            return Row(math.nan, domain)
        if not (sound and sound.usual):
            return Row(math.nan, domain, lack_of_signal(profile), channel=channel)
        cause = sound.usual.why_not_judged(profile, self.features, rate)
        level = None if cause or self.features.heard.low_hz else sound.usual.level_of(profile, channel)
        return Row(math.nan, domain, cause, channel=channel, levels=(level,) if level else ())

    def examples(self, features: FeatureSet, groups: Sequence[Group]) -> Examples:
        assert self.recipe.network
        frames, classes = self.record.window_frames, possible_classes(self.record.classes, groups)
        return Examples(
            features, classes, np.zeros(len(groups), bool), frames, self.recipe.network.hop or frames, self._channels
        )

    @property
    def _channels(self) -> int:
        return len(self.features.channel_numbers)

    def scorer_state(self, section: Section) -> State:
        return strip_prefix(bank_name(self.recipe, section), self.arrays)


def possible_classes(classes: Sequence[ClassName], groups: Sequence[Group]) -> NDArray[np.float32]:
    """1 for each class that a test clip of each group may be of, shaped (groups, classes)."""

    def row(group: Group) -> list[bool]:
        in_section = [Section.of(name) == Section.of(group) for name in classes]
        in_domain = [inside and name.domain == group.domain for inside, name in zip(in_section, classes, strict=True)]
        return in_domain if any(in_domain) else in_section

    rows = {group: row(group) for group in set(groups)}
    return np.array([rows[group] for group in groups], np.float32).reshape(len(groups), len(classes))


def bank_name(recipe: Recipe, section: Section) -> str:
    return f"scorer/{section.machine}/{section.number if recipe.scorer.per_section else 'all'}"


def strip_prefix(prefix: str, arrays: State) -> dict[str, NDArray[Any]]:
    """The arrays whose names have the prefix, without it."""
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def add_prefix(prefix: str, arrays: State) -> dict[str, NDArray[Any]]:
    """A model keeps all its arrays in one mapping, under names such as `network/head.weight`."""
    return {f"{prefix}/{name}": np.asarray(array, order="C") for name, array in arrays.items()}


def require_finite(scores: Scores, clips: Sequence[object], system: str) -> None:
    if broken := [clip for clip, score in zip(clips, scores, strict=True) if not np.isfinite(score)]:
        raise UserError(f"{system} gives no finite score for {listing(broken, 3)}, so nothing was saved for them.")
