"""Labels of training clips, from an edition's attribute files or from a user's table. They are a network's classes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from dcase_asd.challenge.csv_text import filled_rows, read_rows
from dcase_asd.data.dataset import Clip
from dcase_asd.support.errors import UserError, bulleted

HIDDEN_ATTRIBUTES = ("", "noAttribute")

_MOST_TITLE_ROWS = 10
_SUFFIX = re.compile(r"\.(wav|flac|mp3|m4a|mp4|npy)$")


def with_labels(clips: Sequence[Clip], attribute_files: Sequence[Path], table: Path | None) -> list[Clip]:
    """An attribute file counts where a clip's name has no attributes. The user's table counts wherever it names one."""
    unnamed = [clip for clip in clips if clip.split == "train" and clip.attributes in HIDDEN_ATTRIBUTES]
    labels: dict[str, str] = {}
    for path in attribute_files:
        if own := [clip for clip in unnamed if clip.machine.lower() == path.parent.name.lower()]:
            labels |= {key: label for key, label in _read(path, own)[0].items() if "noattribute" not in label.lower()}
    if table:
        own_labels, faults = _read(table, clips)
        if faults or not own_labels:
            headline = f"{table} needs one row for each training clip that it labels: the clip's name, then its label."
            raise UserError(bulleted(headline, faults, 8))
        labels |= own_labels
    return [clip._replace(label=labels[clip.key]) if clip.key in labels else clip for clip in clips]


def _read(path: Path, clips: Sequence[Clip]) -> tuple[dict[str, str], list[str]]:
    """The labels by the clips' keys, and the rows that could not be used. Rows of test clips are passed over."""
    by_stem: dict[str, list[Clip]] = defaultdict(list)
    for clip in clips:
        by_stem[_parts(clip.name)[-1]].append(clip)
    labels: dict[str, str] = {}
    faults, has_begun = [], False
    for position, (line, (name, *values)) in enumerate(filled_rows(read_rows(path)[0])):
        *folders, stem = _parts(name)
        named = [clip for clip in by_stem[stem] if _lies_in(clip, folders)]
        training = [clip for clip in named if clip.split == "train"]
        label = "_".join(value.strip() for value in values)
        if not named and not has_begun and position < _MOST_TITLE_ROWS and not _looks_like_a_clip(name):
            continue  # a title or a header
        has_begun = True
        if not named:
            faults.append(f"line {line}: there is no clip '{name[:80]}'")
        elif len(training) > 1:
            faults.append(
                f"line {line}: several clips are called '{name[:80]}'; add its folders, as in {training[0].key}"
            )
        elif training and (not label or labels.setdefault(training[0].key, label) != label):
            faults.append(f"line {line}: '{name[:80]}' has {'two different labels' if label else 'no label'}")
    return labels, faults


def _parts(name: str) -> list[str]:
    return _SUFFIX.sub("", name.strip().lower()).replace("\\", "/").split("/")


def _lies_in(clip: Clip, folders: list[str]) -> bool:
    """Whether the row's folders and the clip's agree, as far as both go, or the row gives just its machine type."""
    ways = (_parts(clip.path)[:-1], _parts(clip.key)[:-1], [clip.machine.lower()])
    return (
        not folders or any(own and own[-len(folders) :] == folders[-len(own) :] for own in ways) or "/" not in clip.path
    )


def _looks_like_a_clip(name: str) -> bool:
    return bool(_SUFFIX.search(name.strip().lower()))
