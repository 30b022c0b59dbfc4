"""A fitted model, and scoring clips with it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dcase_asd.challenge.editions import Group
from dcase_asd.detectors.calibration import pool
from dcase_asd.detectors.plan import possible_classes
from dcase_asd.errors import UserError, listing
from dcase_asd.features.base import Features
from dcase_asd.features.cache import FeatureSet
from dcase_asd.networks.specs import Shape
from dcase_asd.progress import Progress
from dcase_asd.recipe.schema import AnyRecipe, Ensemble, Recipe, parse_recipe
from dcase_asd.scoring.base import Embeddings, Scores, State
from dcase_asd.scoring.thresholds import Threshold
from dcase_asd.training.jobs import Examples
from dcase_asd.workspace.model_file import read_model_arrays, read_model_record
from dcase_asd.workspace.records import ModelRecord

if TYPE_CHECKING:
    from dcase_asd.networks.base import Network

FeatureSource = Callable[[Features], FeatureSet]


@dataclass(frozen=True)
class Model:
    """It is given a clip's features and its `Group`: no name, no label, no attributes and no other test clip."""

    record: ModelRecord
    arrays: State = field(repr=False)
    device: str = "auto"

    @classmethod
    def load(cls, path: Path, device: str = "auto") -> "Model":
        record = read_model_record(path)
        parse_recipe(record.recipe, f"The recipe in {path}")
        return cls(record, read_model_arrays(path), device)

    @cached_property
    def recipe(self) -> AnyRecipe:
        return parse_recipe(self.record.recipe, "The model's recipe")

    @cached_property
    def thresholds(self) -> dict[tuple[str, int], Threshold]:
        """For each machine type and section that it scores."""
        return {(one.machine, one.section): one.threshold for one in self.record.calibrations}

    @cached_property
    def members(self) -> list["Model"]:
        return [
            Model(record, under(f"member{number}", self.arrays), self.device)
            for number, record in enumerate(self.record.members)
        ]

    @cached_property
    def network(self) -> "Network":
        from dcase_asd.training.inference import load_network

        assert isinstance(self.recipe, Recipe)
        assert self.recipe.network
        shape = Shape(self.record.window_frames, self.record.feature_size, len(self.record.classes))
        return load_network(self.recipe.network, shape, under("network", self.arrays), self.device)

    def score(self, source: FeatureSource, groups: Sequence[Group], progress: Progress) -> Scores:
        """:param source: gives the clips' features of the kind asked for, in the order of `groups`."""
        if isinstance(self.recipe, Ensemble):
            scores = np.empty(len(groups))
            for section, rows in _by_section(groups).items():
                chosen = [member for member in self.members if section in member.thresholds]
                scores[rows] = fuse(
                    self.recipe, chosen, section, [m._score(source, groups, rows, progress) for m in chosen]
                )
            return scores
        return self._score(source, groups, np.arange(len(groups)), progress)

    def embed(
        self, features: FeatureSet, groups: Sequence[Group], clips: NDArray[np.int64], progress: Progress
    ) -> Embeddings:
        """:param clips: ascending numbers of the clips to embed."""
        assert isinstance(self.recipe, Recipe)
        if self.recipe.network is None:
            return np.stack([self.recipe.features.embed(features[clip]) for clip in clips])
        from dcase_asd.training.inference import embed_clips

        with progress.task(f"Scoring {groups[clips[0]].machine}", len(clips)) as task:
            return embed_clips(self.network, self.recipe.scorer.reads, self.examples(features, groups), clips, task)

    def examples(self, features: FeatureSet, groups: Sequence[Group]) -> Examples:
        assert isinstance(self.recipe, Recipe)
        assert self.recipe.network
        frames, classes = self.record.window_frames, possible_classes(self.record.classes, groups)
        return Examples(features, classes, np.zeros(len(groups), bool), frames, self.recipe.network.hop or frames)

    def scorer_state(self, machine: str, section: int) -> State:
        assert isinstance(self.recipe, Recipe)
        return under(bank_name(self.recipe, machine, section), self.arrays)

    def _score(
        self, source: FeatureSource, groups: Sequence[Group], clips: NDArray[np.int64], progress: Progress
    ) -> Scores:
        from threadpoolctl import threadpool_limits

        assert isinstance(self.recipe, Recipe)
        embeddings = self.embed(source(self.recipe.features), groups, clips, progress)
        scores = np.empty(len(clips))
        with threadpool_limits(1):
            for section, rows in _by_section([groups[clip] for clip in clips]).items():
                state = self.scorer_state(*section)
                scores[rows] = [self.recipe.scorer.score(state, embeddings[row : row + 1])[0] for row in rows]
        return scores


def fuse(ensemble: Ensemble, members: Sequence[Model], section: tuple[str, int], scores: Sequence[Scores]) -> Scores:
    """:param members: the model of each of the ensemble's runs for this section, whose `scores` these are."""
    standardised = np.empty((len(scores[0]), len(members)))
    for column, (member, own) in enumerate(zip(members, scores, strict=True)):
        normal = np.array(pool(member.record.held_out, *section))
        if not normal.std() > 0:
            raise UserError(
                f"The ensemble cannot standardise {member.recipe.name} for {section[0]}: its {len(normal)} held-out "
                "score(s) have no spread. Add training clips, or raise --set training.held_out=SHARE."
            )
        standardised[:, column] = (own - normal.mean()) / normal.std()
    if ensemble.fusion == "mean":
        return np.average(standardised, axis=1, weights=[member.weight for member, _ in ensemble.runs(0)])
    return standardised.max(axis=1) if ensemble.fusion == "max" else standardised.min(axis=1)


def require_finite(scores: Scores, files: Sequence[object], system: str) -> None:
    if broken := [file for file, score in zip(files, scores, strict=True) if not np.isfinite(score)]:
        raise UserError(f"{system} gives no finite score for {listing(broken, 3)}, so nothing was saved for them.")


def bank_name(recipe: Recipe, machine: str, section: int) -> str:
    return f"scorer/{machine}/{section if recipe.scorer.per_section else 'all'}"


def prefixed(prefix: str, arrays: State) -> dict[str, NDArray[Any]]:
    return {f"{prefix}/{name}": np.asarray(array) for name, array in arrays.items()}


def under(prefix: str, arrays: State) -> dict[str, NDArray[Any]]:
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def _by_section(groups: Sequence[Group]) -> Mapping[tuple[str, int], NDArray[np.int64]]:
    rows: dict[tuple[str, int], list[int]] = {}
    for row, group in enumerate(groups):
        rows.setdefault((group.machine, group.section), []).append(row)
    return {section: np.array(some) for section, some in rows.items()}
