"""What is known of each epoch. Whichever process trains a network adds a line for it to a file beside it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_FILE = "epochs.jsonl"


class Figures(NamedTuple):
    epoch: int
    training_loss: float
    held_out_loss: float
    learning_rate: float | None  # in its last step
    seconds: float | None
    values: dict[str, float]  # that the network has logged, each as its mean over the epoch

    def __str__(self) -> str:
        text = f"loss {self.training_loss:.4g}, held out {self.held_out_loss:.4g}"
        return text if self.seconds is None else f"{text}, rate {self.learning_rate:.3g}, {self.seconds:.3g} s"


def append_figures(folder: Path, figures: Iterable[Figures]) -> None:
    if lines := "".join(f"{json.dumps(one)}\n" for one in figures):
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / _FILE).open("ab") as file:
            file.write(f"\n{lines}".encode())  # the line before may have been cut short


def read_figures(folder: Path, start: int = 0) -> tuple[list[Figures], int]:
    """Those from a place in the file on, and the place to go on from. An epoch that was trained again comes twice."""
    content = b""
    with suppress(FileNotFoundError), (folder / _FILE).open("rb") as file:
        file.seek(start)
        content = file.read()
    content, figures = content[: content.rfind(b"\n") + 1], []
    for line in content.splitlines():
        with suppress(ValueError, TypeError):
            figures.append(Figures(*json.loads(line)))
    return figures, start + len(content)
