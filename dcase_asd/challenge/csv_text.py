"""CSV text as people save it, and as it must be written for names to stay text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from dcase_asd.challenge.locations import Location, read_bytes
from dcase_asd.support.errors import UserError

MAX_BYTES = 2**24
MAX_LINES = 250_000

# A spreadsheet would run a cell that starts like this; an apostrophe in front keeps it text.
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n\ufeff]')
_QUOTED = re.compile(r'"[^"]*"')


def csv_bytes(rows: Iterable[Sequence[str | float | None]]) -> bytes:
    """Comma-separated UTF-8 with LF line ends and floats at full precision. None is an empty field."""
    return "".join(",".join(map(_field, row)) + "\n" for row in rows).encode(errors="surrogateescape")


def safe_text(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def original_text(field: str) -> str:
    """Undo the apostrophe that `safe_text` puts before a would-be formula."""
    return field[1:] if field.startswith("'") and _FORMULA.match(field) else field


def read_rows(file: Location) -> tuple[list[list[str]], str]:
    """One row of fields for each line, and the separator: a comma, a semicolon or a tab."""
    text = read_bytes(file, MAX_BYTES).decode("utf-8-sig", errors="surrogateescape")
    if "\0" in text:
        raise UserError(f"{file} is not UTF-8 text; it may be UTF-16 or a spreadsheet. Save it as CSV in UTF-8.")
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise UserError(f"{file} is longer than the limit of {MAX_LINES:,} lines for such a file.")
    unquoted = _QUOTED.sub("", text)
    # Decimal commas come at most once a row, so a real separator is at least about as frequent as they are.
    separator = next((mark for mark in ";\t" if 2 * unquoted.count(mark) > unquoted.count(",")), ",")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    try:
        return list(reader), separator
    except csv.Error as error:
        raise UserError(f"{file}, line {reader.line_num}: not valid CSV ({error}). Check its quotes.") from error


def filled_rows(rows: Iterable[list[str]]) -> list[tuple[int, list[str]]]:
    """The rows that hold something, by line number, without the empty columns that spreadsheets add."""
    return [(line, list(filter(None, row))) for line, row in enumerate(rows, 1) if any(map(str.strip, row))]


def _field(value: str | float | None) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = safe_text(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
