"""Checking one CSV as strictly as the official evaluators read it, and for what they would misread in silence."""

import codecs
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from dcase_asd.challenge.csv_text import read_rows
from dcase_asd.challenge.locations import Location, read_bytes
from dcase_asd.challenge.names import FileKind
from dcase_asd.challenge.submission.faults import Fault, unreadable
from dcase_asd.support.errors import UserError, listing

MAX_CSV_BYTES = 2**20

_SHOWN = 3


def check_csv(file: Location, kind: FileKind, clips: Sequence[str]) -> tuple[list[Fault], dict[str, float]]:
    """The faults, and the values that could be read."""
    try:
        content = read_bytes(file, MAX_CSV_BYTES)
        rows, separator = read_rows(file)
    except UserError as error:
        return [unreadable(file, error)], {}
    lines = {line: row for line, row in enumerate(rows, 1) if "".join(row).strip()}
    if not lines:
        return [Fault("error", "has no rows.")], {}
    errors = []
    if content.startswith(codecs.BOM_UTF8):
        errors.append("starts with a byte-order mark, which would shift every value. Save it as plain UTF-8.")
    if separator != ",":
        errors.append(f"is separated by {'semicolons' if separator == ';' else 'tabs'}. Use commas.")
    if blank := [line for line in range(1, len(rows) + 1) if line not in lines]:
        errors.append(f"has blank lines, on which the evaluator stops: line {listing(blank, _SHOWN)}.")
    if len(lines) > 1 and _is_header(lines[min(lines)]):
        errors.append(f"starts with a header, {_quoted(separator.join(lines.pop(min(lines))))}. Remove it.")
    if ragged := [line for line, row in lines.items() if len(row) != 2]:
        errors.append(f"needs two fields on each row, a name and a value: line {listing(ragged, _SHOWN)}.")
    pairs = {line: row for line, row in lines.items() if len(row) == 2}
    faults = [
        *(Fault("error", message) for message in errors),
        *check_clip_names([row[0] for row in lines.values()], clips),
        *_check_values({line: row[1] for line, row in pairs.items()}, kind),
    ]
    return faults, {name: value for name, text in pairs.values() if math.isfinite(value := _number(text))}


def check_clip_names(names: Sequence[str], clips: Sequence[str]) -> Iterator[Fault]:
    counts = Counter(names)
    if unknown := sorted(counts.keys() - set(clips)):
        yield Fault(
            "error",
            f"has names that are not of its clips ({clips[0]} to {clips[-1]}), and the evaluator would pair them "
            f"with the wrong labels: {listing(map(_quoted, unknown), _SHOWN)}.",
        )
    if repeated := [name for name, count in counts.items() if count > 1]:
        yield Fault("error", f"repeats {listing(map(_quoted, repeated), _SHOWN)}.")
    if missing := [clip for clip in clips if clip not in counts]:
        yield Fault("incomplete", f"lacks {len(missing)} of its {len(clips)} clips: {listing(missing, _SHOWN)}.")


def check_agreement(scores: Mapping[str, float], decisions: Mapping[str, float]) -> Iterator[Fault]:
    """Catch scores that are upside down, which cost a team its whole result."""
    alarms, others = ([scores[name] for name in scores if decisions.get(name) == value] for value in (1, 0))
    if alarms and others and median(alarms) < median(others):
        yield Fault("warning", "marks the clips with lower scores as anomalous. A larger score must be more anomalous.")


def _check_values(texts: Mapping[int, str], kind: FileKind) -> Iterator[Fault]:
    values = {line: _number(text) for line, text in texts.items()}
    if kind == "anomaly_score":
        wanted, wrong = "finite numbers", [line for line, value in values.items() if not math.isfinite(value)]
    else:
        wanted, wrong = "0 or 1", [line for line, value in values.items() if value not in (0, 1)]
    if wrong:
        examples = (f"{_quoted(texts[line])} on line {line}" for line in wrong)
        yield Fault("error", f"has values that are not {wanted}: {listing(examples, _SHOWN)}.")
    elif kind == "decision_result" and not set(texts.values()) <= {"0", "1"}:
        yield Fault("warning", "spells its decisions otherwise than 0 and 1. The evaluator reads them.")
    elif kind == "anomaly_score" and len(values) > 1 and len(set(values.values())) == 1:
        yield Fault("warning", "gives every clip the same score, which is no better than chance.")


def _is_header(row: Sequence[str]) -> bool:
    return not any(word in "".join(row).lower() for word in (".wav", "section_", "id_"))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _quoted(text: str) -> str:
    return repr(text[:60])
