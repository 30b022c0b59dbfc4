import io
import zipfile

import pytest

from dcase_asd.challenge.editions import EDITIONS
from dcase_asd.challenge.names import evaluation_clip_names
from dcase_asd.challenge.submission.archive import Entry, archive_bytes, placeholder_report
from dcase_asd.challenge.submission.meta import SystemFacts
from dcase_asd.challenge.submission.team import read_team

TEAM = """\
authors:
  - firstname: First
    lastname: Last
    email: first.last@example.org
    corresponding: true
    affiliation:
      abbreviation: INST
      institution: Institute
      location: City, Country
"""


@pytest.fixture
def desk(tmp_path):
    """The current directory, with a team file and a report."""
    (tmp_path / "team.yaml").write_text(TEAM)
    (tmp_path / "report.pdf").write_bytes(placeholder_report().replace(b"PLACEHOLDER", b"A stand-in "))
    return tmp_path


@pytest.fixture
def submission(desk):
    """Gives the files of a faultless submission, by path, for a test to spoil."""

    def files(year="2024", systems=1):
        edition = EDITIONS[year]
        scores = {
            group: {name: position / 7 for position, name in enumerate(evaluation_clip_names(edition, group))}
            for group in edition.groups("eval")
        }
        facts = SystemFacts(
            "A system",
            "Short",
            description={"acoustic_features": "log-mel energies", "machine_learning_method": "kNN"},
            complexity={"total_parameters": 4204083},
            results={"fan": dict.fromkeys(edition.result_keys, 62.5)},
        )
        decisions = {group: {name: score > 20 for name, score in rows.items()} for group, rows in scores.items()}
        entries = [Entry(facts, scores, decisions)] * systems
        content = archive_bytes(edition, read_team(desk / "team.yaml"), entries, (desk / "report.pdf").read_bytes())
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    return files


@pytest.fixture
def zipped(tmp_path):
    def write(files, name="sent.zip"):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in files.items():
                archive.writestr(member, content)
        return tmp_path / name

    return write
