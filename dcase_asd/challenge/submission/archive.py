"""Building the zip. The same systems, team and report always give the same bytes."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dcase_asd.challenge.editions import Edition, Group
from dcase_asd.challenge.score_files import decisions_csv, scores_csv
from dcase_asd.challenge.submission import layout
from dcase_asd.challenge.submission.meta import SystemFacts, meta_yaml
from dcase_asd.challenge.submission.team import Team

_UNIX = 3
_READABLE_FILE = 0o100644


@dataclass(frozen=True)
class Entry:
    """One system as it goes into the archive: its facts, and its values for the evaluation set by clip name."""

    facts: SystemFacts
    scores: Mapping[Group, Mapping[str, float]]
    decisions: Mapping[Group, Mapping[str, bool]]


def archive_bytes(
    edition: Edition, team: Team, entries: Sequence[Entry], report: bytes, rehearsal_notice: str | None = None
) -> bytes:
    files = {layout.report_name(team.team_label): report}
    if rehearsal_notice:
        files[layout.REHEARSAL_MARK] = f"{rehearsal_notice}\n".encode()
    for index, entry in enumerate(entries, 1):
        label = layout.system_label(team.team_label, index)
        meta = meta_yaml(edition, label, team.meta_authors(), team.source_code, entry.facts)
        files[f"{label}/{layout.meta_name(label)}"] = meta
        for name, (kind, group) in layout.required_files(edition).items():
            if group in entry.scores:
                is_scores = kind == "anomaly_score"
                content = scores_csv(entry.scores[group]) if is_scores else decisions_csv(entry.decisions[group])
                files[f"{label}/{name}"] = content
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(f"{layout.TASK}/{name}")  # dated 1980, not now
            member.create_system, member.external_attr = _UNIX, _READABLE_FILE << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def placeholder_report() -> bytes:
    """A one-page PDF that says what it is, for a rehearsal without a report."""
    text = f"BT /F 16 Tf 72 760 Td ({layout.PLACEHOLDER} for the technical report of a rehearsal) Tj ET"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R /Resources << /Font << /F 5 0 R >> >> >>",
        f"<< /Length {len(text)} >>\nstream\n{text}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    body, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += f"{len(body):010d} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + index + trailer).encode()
