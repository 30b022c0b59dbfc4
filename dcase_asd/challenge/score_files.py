"""Score and decision files: a clip's name and one value on each row, without a header."""

import math
import re
from collections.abc import Mapping

from dcase_asd.challenge.csv_text import csv_bytes, filled_rows, original_text, read_rows
from dcase_asd.challenge.locations import Location
from dcase_asd.support.errors import UserError, bulleted

_CLIP_NAME = re.compile(r"\.(wav|flac)\s*$|(section|id)_\d\d_", re.I)
_WORDS = {"true": 1.0, "false": 0.0}
_MOST_TITLE_ROWS = 10


def scores_csv(scores: Mapping[str, float]) -> bytes:
    return csv_bytes((name, float(scores[name])) for name in sorted(scores))


def decisions_csv(decisions: Mapping[str, bool]) -> bytes:
    return csv_bytes((name, int(decisions[name])) for name in sorted(decisions))


def read_scores(path: Location) -> dict[str, float]:
    """By clip name. Title rows, a header, empty rows, semicolons and decimal commas are all read."""
    return _read_values(path, {})


def read_decisions(path: Location) -> dict[str, bool]:
    """By clip name; True is anomalous. It reads any file of 0s and 1s, so the ground truth too."""
    values = _read_values(path, _WORDS)
    if not set(values.values()) <= {0, 1}:
        faults = (f"{name}: {value:g}" for name, value in values.items() if value not in (0, 1))
        raise UserError(bulleted(f"{path}: every value must be 0 or 1. Correct these rows:", faults, 8))
    return {name: value == 1 for name, value in values.items()}


def _read_values(path: Location, words: Mapping[str, float]) -> dict[str, float]:
    rows, separator = read_rows(path)
    return _tidy_values(rows) or _checked_values(path, rows, separator, words)


def _tidy_values(rows: list[list[str]]) -> dict[str, float]:
    """The quick way through a file in the official format; empty for any other."""
    try:
        values = {name: float(value) for name, value in rows if not name.startswith("'")}
    except ValueError:
        return {}
    is_tidy = len(values) == len(rows) and math.isfinite(sum(values.values())) and not _starts_with_numbers(rows)
    return values if is_tidy else {}


def _starts_with_numbers(rows: list[list[str]]) -> bool:
    """Whether the first row is the header that pandas gives to unnamed columns."""
    return len(rows) > 1 and rows[0] == ["0", "1"] and bool(rows[1] and rows[1][0].startswith(("section_", "id_")))


def _checked_values(
    path: Location, rows: list[list[str]], separator: str, words: Mapping[str, float]
) -> dict[str, float]:
    filled = filled_rows(rows)[1:] if _starts_with_numbers(rows) else filled_rows(rows)
    # Beside decimal points, a comma might group thousands instead.
    has_decimal_commas = separator != "," and not any(
        "." in row[1] for _, row in filled if len(row) == 2 and _number(row[1], words) is not None
    )
    values: dict[str, float] = {}
    faults = []
    for position, (line, row) in enumerate(filled):
        value = _number(row[-1].replace(",", ".") if has_decimal_commas else row[-1], words) if len(row) > 1 else None
        name = original_text(row[0])
        is_title = value is None and not values and position < _MOST_TITLE_ROWS and not any(map(_CLIP_NAME.search, row))
        if is_title:
            continue
        if len(row) != 2:
            faults.append(f"line {line}: {len(row)} field{'s' if len(row) > 1 else ''} in '{separator.join(row)[:80]}'")
        elif value is None or not math.isfinite(value):
            faults.append(f"line {line}: {name[:80]} has '{row[1][:40]}', which is not a finite number")
        elif name in values:
            faults.append(f"line {line}: {name[:80]} is repeated")
        else:
            values[name] = value
    if faults:
        raise UserError(bulleted(f"{path} needs one row per clip: its name, a comma and a number.", faults, 8))
    if not values:
        raise UserError(f"{path} has no rows with a clip's name, a comma and a number.")
    return values


def _number(text: str, words: Mapping[str, float]) -> float | None:
    try:
        return float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return words.get(text.strip().lower())
