"""The way of a clip: segment, features, embedding, score. Training, scoring and `predict` all take it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dcase_asd.challenge.editions import Group, rows_by_section
from dcase_asd.data.dataset import Dataset, Segment
from dcase_asd.detection.detector import Assessment, Detector, require_finite
from dcase_asd.detection.fusion import Model
from dcase_asd.detection.scorers.base import Scores
from dcase_asd.features.base import Array, Embeddings, Features
from dcase_asd.features.extraction import Profiles, extract, profile_key
from dcase_asd.features.feature_set import FeatureSet
from dcase_asd.features.profile import Profile, profile_features
from dcase_asd.features.stored import StoredEmbeddings
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import fingerprint
from dcase_asd.support.progress import Progress
from dcase_asd.workspace.cache import Cache


@dataclass(frozen=True)
class ClipStages:
    """With a cache, each stage is computed only for the clips that it has not seen before."""

    device: str
    progress: Progress
    cache: Cache | None = None
    dataset: Dataset | None = None  # the one that the segments belong to, if any
    _extracted: dict[tuple[str, Path, int, int | None], Array] = field(default_factory=dict)  # in place of a cache

    def features(self, features: Features, segments: Sequence[Segment], profiles: Profiles | None = None) -> FeatureSet:
        """:param profiles: gets those of the segments whose audio has to be read."""
        segments = [features.source(segment) for segment in segments]
        return self._stored(features, segments, lambda some: self._extract(features, some, profiles))

    def profiles(self, features: Features, segments: Sequence[Segment]) -> list[Profile]:
        """Of the channel that the features are made from."""
        if isinstance(features, StoredEmbeddings):
            stored = self.features(features, segments)
            return [Profile.of_embedding(stored[row]) for row in range(len(segments))]

        def compute(some: Sequence[Segment]) -> Iterable[Array]:
            found: Profiles = {}
            if features.smooth_ends:  # the features will be needed too, and one reading gives both
                self.features(features, some, found)
            rest = [segment for segment in some if profile_key(features, segment) not in found]
            columns = self._extract(profile_features(features), rest) if rest else ()
            found.update((profile_key(features, one), column) for one, column in zip(rest, columns, strict=True))
            return (found[profile_key(features, segment)] for segment in some)

        stored = self._stored(profile_features(features), list(map(features.source, segments)), compute)
        return [Profile.from_matrix(stored[row]) for row in range(len(segments))]

    def assessments(self, model: Model, segments: Sequence[Segment], groups: Sequence[Group]) -> list[Assessment]:
        """A fusion can judge a clip only if each of its detectors can."""
        assessed: dict[int, Assessment] = {}
        for section, rows in rows_by_section(groups).items():
            by_features: dict[str, Detector] = {}  # detectors with the same features would say the same
            for detector in model.detectors_for(section):
                by_features.setdefault(detector.features.model_dump_json(), detector)
            for detector in by_features.values():
                profiles = self.profiles(detector.features, [segments[row] for row in rows])
                for row, profile in zip(rows, profiles, strict=True):
                    own = detector.assess(profile, groups[row])
                    first = assessed.setdefault(row, own)
                    assessed[row] = first._replace(no_verdict=first.no_verdict or own.no_verdict)
        return [assessed[row] for row in range(len(segments))]

    def embeddings(self, detector: Detector, segments: Sequence[Segment], groups: Sequence[Group]) -> Embeddings:
        def compute(rows: Sequence[int]) -> Embeddings:
            features = self.features(detector.features, [segments[row] for row in rows])
            expected, shapes = (
                detector.record.stored_shape,
                [(bands, features.size) for bands in features.lengths.tolist()],
            )
            for row, shape in zip(rows, shapes, strict=True):
                if expected not in (None, shape):
                    raise UserError(f"{segments[row].file}: shaped {shape}, where the training clips are {expected}.")
            return detector.embed(features, [groups[row] for row in rows], self.progress)

        if self.cache is None or detector.recipe.network is None:  # without a network, the features are the embedding
            return compute(range(len(segments)))
        folder = self.cache.folder("embeddings", detector.embedding_key)
        sources = map(detector.features.source, segments)
        keys = [f"{source.key} {' '.join(map(str, group))}" for source, group in zip(sources, groups, strict=True)]
        description = f"{detector.recipe.name}, {detector.record.edition.name}, {detector.record.trained_on.name}"
        return self.cache.matrices(folder, description, keys, compute).stacked()

    def scores(self, model: Model, segments: Sequence[Segment], groups: Sequence[Group]) -> Scores:
        if isinstance(model, Detector):
            scores = model.score(self.embeddings(model, segments, groups), groups)
        else:
            scores = np.empty(len(segments))
            for section, rows in rows_by_section(groups).items():
                own_segments, own_groups = [segments[row] for row in rows], [groups[row] for row in rows]
                by_member = [self.scores(member, own_segments, own_groups) for member in model.members_for(section)]
                scores[rows] = model.score(section, by_member)
        require_finite(scores, [segment.file for segment in segments], model.record.recipe["name"])
        return scores

    def _stored(
        self, features: Features, segments: Sequence[Segment], compute: Callable[[Sequence[Segment]], Iterable[Array]]
    ) -> FeatureSet:
        identity = fingerprint(features.identity())
        if self.cache:
            folder, keys = self.cache.folder("features", identity), [segment.key for segment in segments]
            return self.cache.matrices(
                folder, features.summary(), keys, lambda rows: compute([segments[n] for n in rows])
            )
        places = [(identity, one.file, one.start, one.stop) for one in segments]
        if missing := {place: one for place, one in zip(places, segments, strict=True) if place not in self._extracted}:
            self._extracted.update(zip(missing, compute([*missing.values()]), strict=True))
        return FeatureSet.of([self._extracted[place] for place in places])

    def _extract(
        self, features: Features, segments: Sequence[Segment], profiles: Profiles | None = None
    ) -> Iterable[Array]:
        if self.dataset and not features.embedding_folder():
            self.dataset.require_files()
        return extract(features, segments, self.device, self.progress, profiles)
