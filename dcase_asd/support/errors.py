"""The error for mistakes that the user can mend, and the wording that such messages share."""

import difflib
import re
from collections.abc import Iterable

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class UserError(Exception):
    """Its message names the cause, the file and the next step. The command line prints it without a traceback."""


def listing(items: Iterable[object], limit: int = 8) -> str:
    """Join the first few items, and count the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def unknown(what: str, name: str, choices: Iterable[str]) -> str:
    """Say that a name is unknown, with the nearest choice and all the others."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    hint = f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
    return f"Unknown {what} '{name}'.{hint} Choices: {listing(by_lower_case.values(), 20) or 'none'}."


def bulleted(headline: str, faults: Iterable[str], limit: int = 30) -> str:
    """One message for many faults."""
    lines = list(faults)
    rest = [f"and {len(lines) - limit} more"] if len(lines) > limit else []
    return "\n  - ".join([headline, *lines[:limit], *rest])


def printable(text: str) -> str:
    """Without control characters, and without the bytes of a file's name that are not UTF-8."""
    return _CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", text)
