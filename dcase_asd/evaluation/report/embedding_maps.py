"""Maps of a machine type's test clips, from the embeddings that the cache already holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from dcase_asd.challenge.editions import Group, Part, Section
from dcase_asd.challenge.metrics import Floats
from dcase_asd.detection.detector import Detector
from dcase_asd.detection.records import AnyRecord, DetectorRecord
from dcase_asd.evaluation.coverage import group_name
from dcase_asd.evaluation.report.charts import Chart, map_chart, thinned
from dcase_asd.evaluation.report.judged import JudgedFile
from dcase_asd.features.base import Embeddings
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import fingerprint
from dcase_asd.support.progress import SILENT
from dcase_asd.workspace.cache import NotCached, ReadOnlyCache
from dcase_asd.workspace.clips import ClipStages
from dcase_asd.workspace.model_file import load_model
from dcase_asd.workspace.run import Run, SavedModel


class Maps(NamedTuple):
    charts: list[Chart]
    why_none: str = ""


@dataclass
class EmbeddingMaps:
    """The maps of one run."""

    run: Run
    part: Part
    records: Mapping[Section, AnyRecord]
    cache: ReadOnlyCache
    _detectors: dict[Path, Detector] = field(default_factory=dict)

    def of_machine(self, files: Sequence[JudgedFile]) -> Maps:
        """One map, or one for each section if each has its own network."""
        records = [self.records[Section.of(file.clips.group)] for file in files]
        if not all(isinstance(record, DetectorRecord) or record.of_parts for record in records):
            return Maps([], "a fusion combines scores, and has no embeddings of its own.")
        by_space: dict[str, list[JudgedFile]] = {}
        try:
            for file in files:
                detector = self._detector(file)
                space = detector.embedding_key if detector.recipe.network else fingerprint(detector.features.identity())
                by_space.setdefault(space, []).append(file)
            return Maps([self._chart(own, names_section=len(by_space) > 1) for own in by_space.values()])
        except UserError:
            return Maps([], "its model cannot be opened here. It may need a plug-in, which a report does not run.")
        except (NotCached, FileNotFoundError):  # another command may free the cache meanwhile
            command = f"{self.run.command('embed')} --output DIR"
            return Maps([], f"the cache does not hold its embeddings. This command computes them: {command}")

    @cached_property
    def _saved_models(self) -> dict[Section, SavedModel]:
        return self.run.current_models()

    def _detector(self, file: JudgedFile) -> Detector:
        section = Section.of(file.clips.group)
        path = self._saved_models[section].path
        if path not in self._detectors:
            model = load_model(path, "cpu")
            self._detectors[path] = model.detectors_for(section)[0].for_export()
        return self._detectors[path]

    def _chart(self, files: Sequence[JudgedFile], names_section: bool) -> Chart:
        dataset = self.run.dataset
        every = [(file, clip) for file in files for clip in range(len(file.clips.names))]
        chosen = [every[position] for position in thinned(np.arange(len(every)))]
        by_name = {clip.name: clip for file in files for clip in dataset.test_clips(self.part)[file.clips.group]}
        segments = [dataset.segment(by_name[file.clips.names[clip]]) for file, clip in chosen]
        groups = [file.clips.group for file, _ in chosen]
        embeddings = ClipStages("cpu", SILENT, self.cache).embeddings(self._detector(files[0]), segments, groups)
        points, shares = principal_components(embeddings)
        kinds = [(file.domain(clip), bool(file.clips.anomalous[clip])) for file, clip in chosen]
        name = group_name(dataset.rules, Group(*groups[0][:2])) if names_section else groups[0].machine
        return map_chart(f"Embeddings of {name}", points, kinds, shares)


def principal_components(embeddings: Embeddings) -> tuple[Floats, Floats]:
    """The clips' first two coordinates, shaped (clips, 2), and each one's share of the variance.

    Every band weighs the same, since bands may be views of the sound in different units.
    """
    centred = embeddings - embeddings.mean(axis=0)  # (clips, bands, size)
    spread = np.sqrt(np.square(centred).sum(axis=2).mean(axis=0))  # (bands,)
    flat = (centred / np.where(spread > 0, spread, 1)[:, None]).reshape(len(centred), -1)
    with threadpool_limits(1):  # on so small a matrix, further threads only wait for each other
        variances, directions = np.linalg.eigh((flat @ flat.T).astype(np.float64))  # in rising order
    largest = variances[:-3:-1].clip(0)
    return directions[:, :-3:-1] * np.sqrt(largest), largest / (variances.clip(0).sum() or 1)
