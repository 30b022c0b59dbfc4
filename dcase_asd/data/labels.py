"""Labels of training clips, from an edition's attribute files or from a user's table. They are a network's classes."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from dcase_asd.challenge.csv_text import read_rows
from dcase_asd.data.dataset import Clip, labelled
from dcase_asd.support.errors import UserError, bulleted

HIDDEN_ATTRIBUTES = ("", "noAttribute")

Values = tuple[str, ...]

_MOST_TITLE_ROWS = 10
_SUFFIX = re.compile(r"\.(wav|flac|mp3|m4a|mp4|npy)$")


def with_attribute_files(clips: Sequence[Clip], files: Sequence[Path], left_out: Counter[str]) -> list[Clip]:
    """An attribute file counts where a training clip's name has no attributes."""
    labels: dict[str, str] = {}
    for path in files:
        own = [clip for clip in clips if clip.machine.lower() == path.parent.name.lower()]
        if unnamed := {clip.key for clip in own if clip.split == "train" and clip.attributes in HIDDEN_ATTRIBUTES}:
            found, _ = _read(path, own)
            labels |= {key: one for key, one in found.items() if key in unnamed and "noattribute" not in one.lower()}
            if not found:
                left_out[f"{path}, which gives no training clip a label"] += 1
    return labelled(clips, labels)


def read_labels(table: Path, clips: Sequence[Clip]) -> dict[str, str]:
    """A user's table, by the clips' keys."""
    if not table.is_file():
        raise UserError(f"The label file {table} does not exist. Give --labels FILE, or --set labels=null for none.")
    labels, faults = _read(table, clips)
    if faults or not labels:
        headline = f"{table} needs one row for each training clip that it labels: the clip's name, and its label."
        raise UserError(bulleted(headline, faults, 8))
    return labels


def _read(path: Path, clips: Sequence[Clip]) -> tuple[dict[str, str], list[str]]:
    """The labels by the clips' keys, and the rows that could not be used. Rows of test clips are passed over."""
    by_stem: dict[str, list[Clip]] = defaultdict(list)
    for clip in clips:
        by_stem[_parts(clip.name)[-1]].append(clip)
    rows = _names_and_values(read_rows(path)[0], set(by_stem))
    texts = _as_labels({values for _, _, values in rows})
    labels: dict[str, str] = {}
    faults = []
    for line, name, values in rows:
        *folders, stem = _parts(name)
        named = [clip for clip in by_stem[stem] if _lies_in(clip, folders)]
        training, label = [clip for clip in named if clip.split == "train"], texts[values]
        if not named:
            faults.append(f"line {line}: there is no clip '{name[:80]}'")
        elif len(training) > 1:
            faults.append(
                f"line {line}: several clips are called '{name[:80]}'; add its folders, as in {training[0].key}"
            )
        elif training and (not label or labels.setdefault(training[0].key, label) != label):
            faults.append(f"line {line}: '{name[:80]}' has {'two different labels' if label else 'no label'}")
    return labels, faults


def _names_and_values(table: list[list[str]], stems: set[str]) -> list[tuple[int, str, Values]]:
    """Each row below any title and header: its line, the cell in the column of clips, and the other cells."""

    def is_clip(cell: str) -> bool:
        return _parts(cell)[-1] in stems or bool(_SUFFIX.search(cell.lower()))

    width = max(map(len, table), default=0)
    cells = ([cell.strip() for cell in row] + [""] * (width - len(row)) for row in table)
    rows = {line: row for line, row in enumerate(cells, 1) if any(row)}
    columns = list(zip(*rows.values(), strict=True))
    # Clips may be called 1.wav and 2.wav, and labels 1 and 2. Only the names all differ.
    names = max(range(len(columns)), key=lambda n: sum(map(is_clip, set(columns[n]))), default=0)
    titles = list(takewhile(lambda line: not is_clip(rows[line][names]), rows))[:_MOST_TITLE_ROWS]
    rows = {line: row for line, row in rows.items() if line not in titles}
    kept = [
        number
        for number, column in enumerate(zip(*rows.values(), strict=True))
        if number != names and any(column) and not (number < names and _counts_rows(column))
    ]
    return [(line, row[names], tuple(row[number] for number in kept)) for line, row in rows.items()]


def _counts_rows(column: Sequence[str]) -> bool:
    """As the index does that pandas saves in front of a table."""
    return len(column) > 2 and all(map(str.isdecimal, column)) and len(set(column)) == len(column)


def _as_labels(rows: set[Values]) -> dict[Values, str]:
    """A row's filled cells with underscores between them, unless two different rows would then read the same."""
    short = {values: "_".join(filter(None, values)) for values in rows}
    uses = Counter(short.values())
    return {values: text if uses[text] == 1 else json.dumps(values) for values, text in short.items()}


def _parts(name: str) -> list[str]:
    return _SUFFIX.sub("", name.strip().lower()).replace("\\", "/").split("/")


def _lies_in(clip: Clip, folders: list[str]) -> bool:
    """Whether the row's folders and the clip's agree, as far as both go, or the row gives just its machine type."""
    ways = (_parts(clip.path)[:-1], _parts(clip.key)[:-1], [clip.machine.lower()])
    return (
        not folders or any(own and own[-len(folders) :] == folders[-len(own) :] for own in ways) or "/" not in clip.path
    )
