"""Moments in a recording, as people write them."""

import re

from dcase_asd.support.errors import UserError


def clock_time(seconds: float) -> str:
    """Such as 0:02:05, with tenths if there are any."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02d}:{tenths / 10:04.1f}".removesuffix(".0")


def parse_time(moment: str | float) -> float:
    """Seconds, from 125, 2:05 or 0:02:05."""
    if not re.fullmatch(r"([0-9]+:){0,2}[0-9]+(\.[0-9]*)?", text := str(moment).strip()):
        raise UserError(f"'{moment}' is not a moment. Give seconds, MM:SS or HH:MM:SS, such as 125 or 2:05.")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))
