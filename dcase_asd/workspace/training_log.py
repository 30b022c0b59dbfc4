"""A run's log of its epochs: CSV files that only grow while it trains, TensorBoard's files, and the users' hooks."""

import csv
import importlib.util
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from dcase_asd.challenge.csv_text import csv_bytes, original_text
from dcase_asd.networks.training.figures import Figures, read_figures
from dcase_asd.support.files import write_atomically
from dcase_asd.workspace.run import Run

_FIGURES = ("training_loss", "held_out_loss", "learning_rate", "seconds")
_ID_LENGTH = 8


class Epoch(NamedTuple):
    """What a hook gets."""

    run: Run
    model: str
    number: int
    figures: dict[str, float]  # the log's four, and those that the network has logged


Hook = TypeVar("Hook", bound=Callable[[Epoch], object])
_HOOKS: dict[tuple[str, str], Callable[[Epoch], object]] = {}


def on_epoch(hook: Hook) -> Hook:
    """Have a function called once for each epoch of each network, always in the first process."""
    named = hook if hasattr(hook, "__qualname__") else type(hook)
    _HOOKS[named.__module__, named.__qualname__] = hook  # so it is replaced when its file or cell is run again
    return hook


class TrainingLog:
    """The caller holds the run's lock. What was logged before an interruption is not logged again."""

    def __init__(self, run: Run, models: Mapping[Path, str]) -> None:
        """:param models: their names, by their networks' folders in the cache."""
        self._run, self._models = run, models
        self._places = dict.fromkeys(models, 0)
        self._writers: dict[str, Any] = {}
        self._epochs = _Table(run.folder / "training.csv", ("model", "epoch", *_FIGURES, "network"))
        self._values = _Table(run.folder / "training-values.csv", ("model", "epoch", "name", "value"))
        networks = {name: folder.name[:_ID_LENGTH] for folder, name in models.items()}
        rows = self._epochs.rows()
        outdated = {row[0] for row in rows if networks.get(row[0], row[-1]) != row[-1]}  # their clips have changed
        self._logged = {(row[0], row[1]) for row in rows if row[0] not in outdated}
        for table in (self._epochs, self._values):
            table.keep(lambda row: (row[0], row[1]) in self._logged)
        if models and not self._epochs.path.exists():  # so that it can be followed from the start
            write_atomically(self._epochs.path, csv_bytes([self._epochs.header]))
        for name in outdated:
            shutil.rmtree(run.folder / "tensorboard" / name, ignore_errors=True)

    def update(self, folder: Path) -> list[Figures]:
        """Logs the epochs that are new in this network's folder, and returns them."""
        found, self._places[folder] = read_figures(folder, self._places[folder])
        model, new = self._models[folder], []
        for figures in found:
            if (model, str(figures.epoch)) not in self._logged:
                self._logged.add((model, str(figures.epoch)))
                self._write(model, folder, figures)
                new.append(figures)
        return new

    def close(self) -> None:
        for writer in filter(None, self._writers.values()):
            writer.close()

    def _write(self, model: str, folder: Path, figures: Figures) -> None:
        """The row of training.csv comes last. Whatever a kill leaves without its row is dropped the next time."""
        own: Sequence[float | None] = [getattr(figures, name) for name in _FIGURES]
        known = figures.values | {name: value for name, value in zip(_FIGURES, own, strict=True) if value is not None}
        if model not in self._writers:
            self._writers[model] = _tensorboard_writer(self._run.folder / "tensorboard" / model, figures.epoch)
        if writer := self._writers[model]:
            for name, value in known.items():
                writer.add_scalar(name, value, figures.epoch)
            writer.flush()
        self._values.append([(model, figures.epoch, *item) for item in figures.values.items()])
        self._epochs.append([(model, figures.epoch, *own, folder.name[:_ID_LENGTH])])
        for hook in list(_HOOKS.values()):
            hook(Epoch(self._run, model, figures.epoch, dict(known)))


class _Table(NamedTuple):
    path: Path
    header: tuple[str, ...]

    def rows(self) -> list[list[str]]:
        lines = self._content().rpartition(b"\n")[0].decode(errors="surrogateescape").splitlines(keepends=True)
        return [[*map(original_text, row)] for row in csv.reader(lines[1:]) if len(row) == len(self.header)]

    def keep(self, is_wanted: Callable[[list[str]], bool]) -> None:
        """The file is replaced only if something has to go, since `tail -f` would lose it."""
        rows = self.rows()
        if self._content() and not (all(map(is_wanted, rows)) and self._content().endswith(b"\n")):
            write_atomically(self.path, csv_bytes([self.header, *filter(is_wanted, rows)]))

    def append(self, rows: Sequence[Sequence[str | float | None]]) -> None:
        if rows:
            with self.path.open("ab") as file:
                file.write(csv_bytes(rows if file.tell() else [self.header, *rows]))

    def _content(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""


def _tensorboard_writer(folder: Path, first_epoch: int) -> Any:
    """None unless TensorBoard is installed."""
    if importlib.util.find_spec("tensorboard") is None:
        return None
    from torch.utils.tensorboard import SummaryWriter

    return SummaryWriter(str(folder), purge_step=first_epoch)
