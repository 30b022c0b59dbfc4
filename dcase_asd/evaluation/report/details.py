"""What the page shows of one system besides its figures. All of it is of the system's first seed."""

from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from dcase_asd.challenge.editions import Group, Section
from dcase_asd.data.dataset import Scope
from dcase_asd.detection.records import AnyRecord, DetectorRecord
from dcase_asd.evaluation.coverage import group_name
from dcase_asd.evaluation.records import SystemResult, TestSet
from dcase_asd.evaluation.report.charts import Chart, distribution_chart, learning_chart
from dcase_asd.evaluation.report.embedding_maps import EmbeddingMaps, Maps
from dcase_asd.evaluation.report.examples import Example, example_rows
from dcase_asd.evaluation.report.judged import JudgedFile, judged_files
from dcase_asd.workspace.cache import ReadOnlyCache

_NO_MAPS_FROM_OUTSIDE = Maps([], "score files from outside the workspace come without embeddings or sound.")


class MachineDetail(NamedTuple):
    files: list[JudgedFile]
    distributions: list[Chart]
    maps: Maps
    example_rows: list[list[Example]]


class SystemDetail(NamedTuple):
    place: int  # on the leaderboard, from 0
    system: SystemResult
    mistakes_of_a_kind: int  # how many there was room for on each machine type
    machines: dict[str, MachineDetail]
    learning_charts: list[Chart]

    @property
    def name(self) -> str:
        runs = self.system.runs
        return f"{self.system.name} (seed {runs[0].seed})" if len(runs) > 1 else self.system.name


def system_detail(
    test_set: TestSet, place: int, system: SystemResult, mistakes: int, cache: ReadOnlyCache
) -> SystemDetail:
    run, part = system.runs[0].run, test_set.part
    by_scope = run.models() if run else {}
    records = {section: by_scope[model.scope] for section, model in run.current_models().items()} if run else {}
    maps = EmbeddingMaps(run, part, records, cache) if run else None
    machines = {}
    for machine, own in groupby(judged_files(system.runs[0], part, records), lambda file: file.clips.group.machine):
        files = list(own)
        distributions = [
            distribution_chart(group_name(test_set.rules, Group(*section)), list(of_section))
            for section, of_section in groupby(files, lambda file: Section.of(file.clips.group))
        ]
        examples = example_rows(files, mistakes, run.dataset if run else None, part)
        own_maps = maps.of_machine(files) if maps else _NO_MAPS_FROM_OUTSIDE
        machines[machine] = MachineDetail(files, distributions, own_maps, examples)
    return SystemDetail(place, system, mistakes, machines, list(_learning_charts(by_scope, system.machines)))


def _learning_charts(models: Mapping[Scope, AnyRecord], machines: Collection[str]) -> Iterator[Chart]:
    """Of the networks that score one of these machine types."""
    for scope, model in models.items():
        for number, detector in enumerate(model.detectors, 1):
            name = scope.name if isinstance(model, DetectorRecord) else f"{scope.name}, member {number}"
            if detector.history and any(section.machine in machines for section in detector.thresholds):
                yield learning_chart(name, detector.history)
