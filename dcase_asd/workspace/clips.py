"""The way of a clip: segment, features, embedding, score. Training, scoring and `predict` all take it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dcase_asd.challenge.editions import Group, Section, rows_by_section
from dcase_asd.data.dataset import Dataset, Segment
from dcase_asd.detection.detector import Detector, require_finite
from dcase_asd.detection.fusion import Fusion, Model, fused_rows
from dcase_asd.detection.table import Row
from dcase_asd.features.added_noise import AddedNoise
from dcase_asd.features.base import Array, Embeddings, Features
from dcase_asd.features.extraction import Profiles, extract, profile_key
from dcase_asd.features.feature_set import FeatureSet
from dcase_asd.features.profile import EmbeddingProfile, Profile, SoundProfile, profile_features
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

    def noisy_features(self, noise: AddedNoise, segments: Sequence[Segment]) -> FeatureSet:
        assert self.cache, "only training needs them"
        features = noise.features

        def compute(rows: Sequence[int]) -> Iterable[Array]:
            return extract(features, [segments[row] for row in rows], self.device, self.progress, change=noise)

        folder = self.cache.folder("features", fingerprint(features.identity(), noise.key))
        return self.cache.matrices(folder, f"{features.summary()}, with noise", [one.key for one in segments], compute)

    def filters(self, features: Features) -> dict[str, Array]:
        """The weights of their mel banks, by name. Building them takes librosa, and importing that takes a second."""
        assert self.cache, "only training needs them"
        folder, found = self.cache.folder("features", fingerprint(features.identity())), {}
        for bank in features.mel_banks():
            if (content := self.cache.read_extra(folder, bank.name)) is None:
                self.cache.write_extra(folder, bank.name, content := features.filters(bank).weights.tobytes())
            found[bank.name] = np.frombuffer(content, np.float32).reshape(-1, bank.bands).copy()
        return found

    def profiles(self, features: Features, segments: Sequence[Segment]) -> list[Profile]:
        """Of the channel that the features are made from."""
        if isinstance(features, StoredEmbeddings):
            stored = self.features(features, segments)
            return [EmbeddingProfile.of(stored[row]) for row in range(len(segments))]

        def compute(some: Sequence[Segment]) -> Iterable[Array]:
            found: Profiles = {}
            if features.smooth_ends:  # the features will be needed too, and one reading gives both
                self.features(features, some, found)
            rest = [segment for segment in some if profile_key(features, segment) not in found]
            columns = self._extract(profile_features(features), rest) if rest else ()
            found.update((profile_key(features, one), column) for one, column in zip(rest, columns, strict=True))
            return (found[profile_key(features, segment)] for segment in some)

        stored = self._stored(profile_features(features), list(map(features.source, segments)), compute)
        return [SoundProfile.from_matrix(stored[row]) for row in range(len(segments))]

    def rows(
        self, model: Model, segments: Sequence[Segment], groups: Sequence[Group], finished: Sequence[Sequence[Row]] = ()
    ) -> list[Row]:
        """:param finished: the clips' rows under those members of a fusion that were not loaded with it."""
        found: dict[int, Row] = {}
        for numbers in rows_by_section(groups).values():
            own = [segments[n] for n in numbers], [groups[n] for n in numbers]
            rows = self._rows_of_section(model, *own, [[one[n] for n in numbers] for one in finished], {})
            found.update(zip(numbers, rows, strict=True))
        return [found[number] for number in range(len(segments))]

    def embeddings(self, detector: Detector, segments: Sequence[Segment], groups: Sequence[Group]) -> Embeddings:
        def compute(rows: Sequence[int]) -> Embeddings:
            features = self.features(detector.features, [segments[row] for row in rows])
            if stored := detector.record.stored:
                for row, length in zip(rows, features.lengths.tolist(), strict=True):
                    if (shape := (length, features.size)) != stored.shape:
                        raise UserError(
                            f"{segments[row].file}: shaped {shape}, where the training clips are {stored.shape}."
                        )
            return detector.embed(features, [groups[row] for row in rows], self.progress)

        if self.cache is None or detector.recipe.network is None:  # without a network, the features are the embedding
            return compute(range(len(segments)))
        folder = self.cache.folder("embeddings", detector.embedding_key)
        sources = map(detector.features.source, segments)
        keys = [f"{source.key} {' '.join(map(str, group))}" for source, group in zip(sources, groups, strict=True)]
        description = f"{detector.recipe.name}, {detector.record.rules.name}, {detector.record.trained_on.name}"
        return self.cache.matrices(folder, description, keys, compute).stacked()

    def _rows_of_section(
        self,
        model: Model,
        segments: Sequence[Segment],
        groups: Sequence[Group],
        finished: Sequence[Sequence[Row]],
        by_features: dict[str, list[Row]],
    ) -> list[Row]:
        """:param by_features: detectors with the same features say the same of a clip, but for its score."""
        section = Section.of(groups[0])
        if isinstance(model, Fusion):
            members = [
                self._rows_of_section(one, segments, groups, (), by_features) for one in model.members_for(section)
            ]
            return fused_rows(model.record, section, [*members, *finished])
        if (key := model.features.model_dump_json()) not in by_features:  # first, so that the audio is read once
            profiles, rates = self.profiles(model.features, segments), (segment.rate for segment in segments)
            by_features[key] = list(map(model.assess, profiles, groups, rates))
        scores = model.score(self.embeddings(model, segments, groups), groups)
        require_finite(scores, [segment.file for segment in segments], model.recipe.name)
        return [Row(score, *row[1:]) for score, row in zip(scores.tolist(), by_features[key], strict=True)]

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
