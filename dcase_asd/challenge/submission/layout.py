"""The names inside a submission archive."""

import re

from dcase_asd.challenge.editions import Edition, Group
from dcase_asd.challenge.names import FileKind, file_name

TASK = "task2"
MAX_SYSTEMS = 4
REHEARSAL_MARK = "REHEARSAL.txt"  # inside the archive, so that renaming the zip does not hide what it is
PLACEHOLDER = "PLACEHOLDER"  # in every value that a team has yet to fill in

LABEL = re.compile(rf"(?P<team>.+_.+)_{TASK}_[1-{MAX_SYSTEMS}]")
USUAL_TEAM_LABEL = re.compile(r"[A-Za-z0-9-]+_[A-Za-z0-9-]+")  # fits every published label; no rule is known


def system_label(team_label: str, index: int) -> str:
    return f"{team_label}_{TASK}_{index}"


def meta_name(label: str) -> str:
    return f"{label}.meta.yaml"


def report_name(team_label: str) -> str:
    return f"{team_label}_{TASK}.technical_report.pdf"


def required_files(edition: Edition) -> dict[str, tuple[FileKind, Group]]:
    """Every CSV of one system, by name."""
    kinds: list[FileKind] = ["anomaly_score", "decision_result"] if edition.submits_decisions else ["anomaly_score"]
    return {file_name(kind, edition, group): (kind, group) for kind in kinds for group in edition.groups("eval")}
