"""The times that recorders write into their files' names, and which files follow on from each other."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

_DATE = r"((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"
_TIMES = (
    re.compile(rf"(?<!\d){_DATE}[-_T ]{{0,3}}(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d))?(?!\d)"),
    re.compile(r"(?<!\d)(\d\d)(\d\d)(\d\d)[-_T](\d\d)(\d\d)(\d\d)(?!\d)"),  # 270104_100000
)
_COUNTER = re.compile(rf"{_DATE}|\d{{3,}}")  # and days' folders
_LONGEST_PAUSE = 2.0  # seconds; names are rounded, and a recorder takes a moment to open the next file


def time_in_name(path: Path) -> datetime | None:
    for match in filter(None, (pattern.search(path.stem) for pattern in _TIMES)):
        year, month, day, hour, minute, second = (int(part or 0) for part in match.groups())
        with suppress(ValueError):
            return datetime(year + 2000 * (year < 100), month, day, hour, minute, second)
    return None


def in_series(seconds: Mapping[Path, float]) -> list[list[Path]]:
    """Each file, whose length is given, with those that the same recorder wrote right after it."""
    timed = {path: time for path in seconds if (time := time_in_name(path))}
    series = [[path] for path in seconds if path not in timed]
    open_series: dict[str, list[list[Path]]] = {}
    for path in sorted(timed, key=lambda path: (timed[path], path)):
        alike = open_series.setdefault(_recorder(path), [])
        pauses = [(timed[path] - timed[one[-1]]).total_seconds() - seconds[one[-1]] for one in alike]
        fitting = (
            one
            for one, pause in zip(alike, pauses, strict=True)
            if abs(pause) <= _LONGEST_PAUSE and timed[one[-1]] < timed[path]
        )
        own = next(fitting, [])
        alike[:] = [one for one, pause in zip(alike, pauses, strict=True) if pause <= _LONGEST_PAUSE]
        if not own:
            series.append(own)
            alike.append(own)
        own.append(path)
    return series


def _recorder(path: Path) -> str:
    """Its files differ only in their times and counters."""
    name = path.name
    for pattern in _TIMES:
        name = pattern.sub("", name)
    return _COUNTER.sub("", str(path.parent / name))
