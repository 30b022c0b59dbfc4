"""The workspace folder: prepared data sets, caches and runs."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dcase_asd.challenge.edition_file import assumed_edition, read_edition
from dcase_asd.challenge.editions import EDITIONS, Edition, edition_of, is_later_year
from dcase_asd.data.dataset import Dataset, Inputs
from dcase_asd.data.labels import read_labels
from dcase_asd.data.layout import WORKSPACE_MARKER
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.files import AnyPath, fingerprint, locked, write_atomically
from dcase_asd.support.progress import SILENT, Progress
from dcase_asd.support.yaml_files import checked
from dcase_asd.workspace import manifest
from dcase_asd.workspace.cache import Cache
from dcase_asd.workspace.embedding_index import refresh_index
from dcase_asd.workspace.migrations import upgrade
from dcase_asd.workspace.migrations.formats import FORMAT, parse_versioned
from dcase_asd.workspace.records import Labels, SystemRecord
from dcase_asd.workspace.run import Run

ENVIRONMENT_VARIABLE = "DCASE_ASD_WORKSPACE"
DEFAULT_FOLDER = "dcase-workspace"

WorkspaceLike = str | os.PathLike[str] | None


class Workspace:
    """Opening one creates nothing; the first write does."""

    def __init__(self, folder: WorkspaceLike = None, *, trusts_times: bool = False) -> None:
        """:param trusts_times: for evaluating, which should not read gigabytes of models that it does not use."""
        self.trusts_times = trusts_times
        self.folder = Path(folder or os.environ.get(ENVIRONMENT_VARIABLE) or DEFAULT_FOLDER)
        self._marker = self.folder / WORKSPACE_MARKER
        self._label_tables: dict[str, dict[str, str]] = {}  # by digest
        self._format = (
            parse_versioned(self._marker.read_bytes(), self._marker)["format"] if self._marker.exists() else 0
        )

    def __fspath__(self) -> str:
        return str(self.folder)

    def create(self) -> None:
        """Call it before writing. It also marks an older workspace, which earlier releases could then misread."""
        if self._format != FORMAT:
            upgrade.before_first_write(self)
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
        prepared = [rules for name in later if isinstance(rules := self.dataset(name).rules, Edition)]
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
        return [_read_system(path) for path in paths]

    def system(self, dataset: Dataset, name: str) -> SystemRecord | None:
        path = self._system_folder(dataset, name) / "system.json"
        return _read_system(path) if path.exists() else None

    def member(self, dataset: Dataset, name: str) -> SystemRecord:
        if system := self.system(dataset, name):
            return system
        raise UserError(
            f"The fusion's member {name} is no system of {dataset.name}. Train it, or fuse again without it."
        )

    def runs(self, dataset: Dataset) -> list[Run]:
        """Every run that has a model or scores, by system and seed."""
        runs = []
        for system in self.systems(dataset):
            folders = self._system_folder(dataset, system.name).glob("seed-*/")
            for seed in sorted(map(int, filter(str.isdecimal, (one.name.removeprefix("seed-") for one in folders)))):
                run = self.run(dataset, system, seed)
                if (
                    any(run.folder.glob("models/*.safetensors"))
                    or any(run.folder.glob("*/*.csv"))
                    or run.saved_models()
                ):
                    runs.append(run)
        return runs

    def run(self, dataset: Dataset, system: SystemRecord, seed: int) -> Run:
        labelled = dataset.with_labels(self._label_table(dataset, system.labels) if system.labels else {})
        return Run(self._system_folder(dataset, system.name) / f"seed-{seed}", labelled, system, seed, self)

    def read_labels(self, dataset: Dataset, file: Path) -> Labels:
        """They are stored with the first system that is saved with them."""
        return self.remember_labels(file, read_labels(file, dataset.clips))

    def remember_labels(self, file: Path, table: dict[str, str]) -> Labels:
        self._label_tables[fingerprint(table)] = table
        return Labels(str(file.resolve()), fingerprint(table))

    def add_system(self, dataset: Dataset, system: SystemRecord, progress: Progress) -> SystemRecord:
        """The stored system with the same key, or else this one, stored under a name that is still free."""
        with locked(self.data_folder(dataset.name), f"the data of {dataset.name}", progress):
            stored = self.systems(dataset)
            if same := next((other for other in stored if other.key == system.key), None):
                system = system if system.name == same.name else same  # a fusion's record follows its members
            else:
                taken = {other.name.lower() for other in stored}
                names = [system.name, *(f"{system.name}.v{number}" for number in range(2, len(taken) + 2))]
                system = system.model_copy(update={"name": next(name for name in names if name.lower() not in taken)})
            if system != same:
                self.save_system(dataset, system)
            return system

    def save_system(self, dataset: Dataset, system: SystemRecord) -> None:
        if system.labels:
            write_atomically(
                self._labels_path(dataset, system.labels), json.dumps(self._label_table(dataset, system.labels))
            )
        content = json.dumps(system.model_dump(mode="json") | {"format": FORMAT}, indent=2)
        write_atomically(self._system_folder(dataset, system.name) / "system.json", content)

    def _label_table(self, dataset: Dataset, labels: Labels) -> dict[str, str]:
        path = self._labels_path(dataset, labels)
        if labels.digest not in self._label_tables:
            with suppress(FileNotFoundError, ValueError):
                self.remember_labels(path, json.loads(path.read_bytes()))
        if labels.digest not in self._label_tables and self.read_labels(dataset, Path(labels.file)) != labels:
            raise UserError(f"{path} is damaged, and {labels.file} has changed. Delete the systems with these labels.")
        return self._label_tables[labels.digest]

    def _labels_path(self, dataset: Dataset, labels: Labels) -> Path:
        return self.data_folder(dataset.name) / "labels" / f"{labels.digest}.json"

    def _system_folder(self, dataset: Dataset, name: str) -> Path:
        return self.folder / "runs" / dataset.name / name


def _read_system(path: Path) -> SystemRecord:
    return checked(SystemRecord, {key: value for key, value in upgrade.system(path).items() if key != "format"}, path)
