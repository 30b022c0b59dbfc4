"""The workspace folder: prepared data sets, caches and runs."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dcase_asd.challenge.edition_file import assumed_edition, read_edition
from dcase_asd.challenge.editions import EDITIONS, Edition, edition_of, is_later_year
from dcase_asd.data.dataset import Dataset, Inputs
from dcase_asd.data.layout import WORKSPACE_MARKER
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.files import AnyPath, locked, write_atomically
from dcase_asd.support.formats import FORMAT, parse_versioned
from dcase_asd.support.progress import SILENT, Progress
from dcase_asd.support.yaml_files import checked
from dcase_asd.workspace import manifest
from dcase_asd.workspace.cache import Cache
from dcase_asd.workspace.embedding_index import refresh_index
from dcase_asd.workspace.format_1 import migrate_system
from dcase_asd.workspace.records import SystemRecord
from dcase_asd.workspace.run import Run

ENVIRONMENT_VARIABLE = "DCASE_ASD_WORKSPACE"
DEFAULT_FOLDER = "dcase-workspace"

WorkspaceLike = str | os.PathLike[str] | None


class Workspace:
    """Opening one creates nothing; the first write does."""

    def __init__(self, folder: WorkspaceLike = None) -> None:
        self.folder = Path(folder or os.environ.get(ENVIRONMENT_VARIABLE) or DEFAULT_FOLDER)
        self._marker = self.folder / WORKSPACE_MARKER
        self._format = (
            parse_versioned(self._marker.read_bytes(), self._marker)["format"] if self._marker.exists() else 0
        )

    def __fspath__(self) -> str:
        return str(self.folder)

    def create(self) -> None:
        """Call it before writing. It also marks an older workspace, which earlier releases could then misread."""
        if self._format != FORMAT:
            write_atomically(self._marker, f'{{"format": {FORMAT}}}\n')
            self._format = FORMAT

    def cache(self, progress: Progress = SILENT) -> Cache:
        return Cache(self.folder / "cache", progress)

    def data_folder(self, name: str) -> Path:
        """Holds a data set's manifest, and whatever was downloaded or unpacked for it."""
        return self.folder / "data" / name

    def ground_truth_folder(self, name: str) -> Path:
        """Where a download puts the edition's ground truth."""
        return self.data_folder(name) / "ground_truth"

    def dataset_names(self) -> list[str]:
        return sorted(path.parent.name for path in self.folder.glob(f"data/*/{manifest.FILE_NAME}"))

    def dataset(self, name: int | str | None = None) -> Dataset:
        """The named data set, or the only one, as it was last scanned. Nothing is written, and no audio is needed."""
        return manifest.read(self._prepared_folder(name))

    def dataset_to_evaluate(self, name: int | str | None = None) -> Dataset:
        """The same, but results of clips that have since been changed or deleted count as out of date."""
        return manifest.with_edits_noticed(self.dataset(name))

    def refreshed_dataset(self, name: int | str | None, progress: Progress) -> Dataset:
        """For commands that train or score: the data is scanned again, and its changes are recorded."""
        folder = self._prepared_folder(name)
        self.create()
        return manifest.refresh(folder, progress)

    def with_embeddings(self, dataset: Dataset, inputs: Inputs, machines: Sequence[str], progress: Progress) -> Dataset:
        """The data set with the folders of embeddings that a recipe reads, scanned as they are now."""
        if not inputs.folders:
            return dataset
        supplemental = [clip for clip in dataset.supplemental if inputs.supplemental and clip.split == "machine"]
        needed = [clip for clip in (*dataset.clips, *supplemental) if clip.machine in machines]
        with locked(self.data_folder(dataset.name), f"the data of {dataset.name}", progress):
            scanned = {
                name: refresh_index(self.data_folder(dataset.name), dataset, name, needed) for name in inputs.folders
            }
        return replace(dataset, embeddings=dataset.embeddings | scanned)

    def editions(self, year: int | str | None, file: AnyPath | None) -> list[Edition]:
        """The editions that files from outside may be of: the given one, or else all built-in and prepared ones."""
        if file is not None:
            return [read_edition(Path(file), year)]
        later = [name for name in self.dataset_names() if is_later_year(name) and year in (None, name, int(name))]
        prepared = [self.dataset(name).edition for name in later]
        if year is None:
            return [*EDITIONS.values(), *prepared]
        return prepared or [assumed_edition(str(year)) if is_later_year(str(year)) else edition_of(year)]

    def _prepared_folder(self, name: int | str | None) -> Path:
        names = self.dataset_names()
        if name is None and len(names) > 1:
            raise UserError(f"{self.folder} holds several data sets: {listing(names)}. Choose one with --year.")
        if not names or (name is not None and str(name) not in names):
            holds = f"It holds {listing(names)}. " if names else ""
            raise UserError(
                f"No data{f' for {name}' if name else ''} is prepared in {self.folder}. {holds}"
                f"Run: dcase-asd prepare --year {name or 'YEAR'} --data DIR"
            )
        return self.data_folder(str(name or names[0]))

    def systems(self, dataset: Dataset) -> list[SystemRecord]:
        paths = sorted((self.folder / "runs" / dataset.name).glob("*/system.json"))
        return [read_system(path) for path in paths]

    def runs(self, dataset: Dataset) -> list[Run]:
        """Every run that has saved a model, by system and seed."""
        runs = []
        for system in self.systems(dataset):
            models = self._system_folder(dataset, system.name).glob("seed-*/models/*.safetensors")
            seeds = {model.parent.parent.name.removeprefix("seed-") for model in models}
            runs += [self.run(dataset, system, seed) for seed in sorted(map(int, filter(str.isdecimal, seeds)))]
        return runs

    def run(self, dataset: Dataset, system: SystemRecord, seed: int) -> Run:
        return Run(self._system_folder(dataset, system.name) / f"seed-{seed}", dataset, system, seed)

    def add_system(self, dataset: Dataset, system: SystemRecord, progress: Progress) -> SystemRecord:
        """The stored system with the same recipe, or else this one, stored under a name that is still free."""
        with locked(self.data_folder(dataset.name), f"the data of {dataset.name}", progress):
            stored = self.systems(dataset)
            if same := next((other for other in stored if _is_same(other, system)), None):
                return same
            taken = {other.name.lower() for other in stored}
            names = [system.name, *(f"{system.name}.v{number}" for number in range(2, len(taken) + 2))]
            system = system.model_copy(update={"name": next(name for name in names if name.lower() not in taken)})
            self.save_system(dataset, system)
            return system

    def save_system(self, dataset: Dataset, system: SystemRecord) -> None:
        write_atomically(self._system_folder(dataset, system.name) / "system.json", system.model_dump_json(indent=2))

    def _system_folder(self, dataset: Dataset, name: str) -> Path:
        return self.folder / "runs" / dataset.name / name


def read_system(path: Path) -> SystemRecord:
    stored = parse_versioned(path.read_bytes(), path)
    return checked(SystemRecord, migrate_system(stored) if stored["format"] == 1 else stored, path)


def _is_same(one: SystemRecord, other: SystemRecord) -> bool:
    return (one.identity, one.recipe_name) == (other.identity, other.recipe_name)
