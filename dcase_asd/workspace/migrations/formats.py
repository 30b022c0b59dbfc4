"""The format number of workspaces and saved models. A change to the meaning of their records needs a new one."""

import json
from typing import Any

from dcase_asd.support.errors import UserError

FORMAT = 3


def parse_versioned(content: bytes | str, origin: object) -> dict[str, Any]:
    """Parse a JSON record that has the format number. Records of later releases are refused."""
    try:
        record = json.loads(content)
        number = int(record["format"])
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise UserError(f"{origin} is damaged, or was not written by dcase-asd.") from error
    if number > FORMAT:
        raise UserError(f"{origin} has format {number}, and this dcase-asd reads up to {FORMAT}. Upgrade dcase-asd.")
    return record
