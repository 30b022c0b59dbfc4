"""`package` with CSVs made elsewhere, which need no workspace and so also try everything about the archive itself."""

import codecs
import os
import shutil
import zipfile
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from dcase_asd.challenge.submission.team import TEMPLATE
from dcase_asd.cli.app import app
from dcase_asd.commands.evaluate import evaluate
from dcase_asd.commands.package import package
from dcase_asd.commands.validate import validate
from dcase_asd.support.errors import UserError

SCANNER = "anomaly_score_Scanner_section_00_test.csv"


@pytest.fixture
def folder(desk, submission):
    (desk / "mine").mkdir()
    for name, content in submission().items():
        if name.endswith(".csv"):
            (desk / "mine" / Path(name).name).write_bytes(content)
    return desk / "mine"


def member(submission, ending):
    with zipfile.ZipFile(submission.path) as archive:
        return archive.read(next(name for name in archive.namelist() if name.endswith(ending)))


def add_to_team(text):
    Path("team.yaml").write_text(Path("team.yaml").read_text() + text, encoding="utf-8")


def test_other_spellings_and_formats_are_rewritten_as_the_official_ones(folder, desk):
    clean = package(systems=[folder]).path
    for file in list(folder.iterdir()):
        rows = [b"name,score", *reversed(file.read_bytes().splitlines())]
        name = file.name.replace("score_", "score_DCASE2024T2").replace("result_", "result_DCASE2024T2")
        file.unlink()
        (folder / name).write_bytes(codecs.BOM_UTF8 + b"\r\n".join(rows).replace(b",", b";"))
    assert package(systems=[folder], output="again").path.read_bytes() == clean.read_bytes()
    assert clean == Path("submissions/Last_INST_task2_2024.zip")
    assert validate(clean).valid
    assert not (desk / "dcase-workspace").exists()


def test_the_bytes_do_not_depend_on_the_files_times(folder):
    first = package(systems=[folder]).path.read_bytes()
    for file in (*folder.iterdir(), "report.pdf"):
        os.utime(file, (10**9, 10**9))
    again = package(systems=[folder]).path
    assert again.read_bytes() == first
    with zipfile.ZipFile(again) as archive:
        assert {entry.date_time[0] for entry in archive.infolist()} == {1980}


def test_a_different_archive_is_replaced_only_on_request(folder):
    path = package(systems=[folder]).path
    first = path.read_bytes()
    add_to_team("source_code: https://example.org/code\n")
    with pytest.raises(UserError, match="--overwrite"):
        package(systems=[folder])
    assert path.read_bytes() == first
    assert package(systems=[folder], overwrite=True).path.read_bytes() != first


def test_the_team_file_describes_an_outside_system(folder):
    assert "machine_learning_method" in package(systems=[folder], output="bare").warnings[0].message
    add_to_team(
        "systems:\n  mine:\n    abbreviation: GMM\n    total_parameters: 12\n"
        "    description: {acoustic_features: spectrum, machine_learning_method: GMM}\n"
        "    external_datasets: [{name: Sounds, url: 'https://example.org'}]\n"
    )
    submission = package(systems=[folder])
    meta = yaml.safe_load(member(submission, ".meta.yaml"))
    assert submission.warnings == ()
    assert (meta["submission"]["abbreviation"], meta["system"]["complexity"]) == ("GMM", {"total_parameters": 12})
    assert meta["system"]["external_datasets"] == [{"name": "Sounds", "url": "https://example.org"}]


def test_a_refusal_lists_all_that_is_missing_and_writes_nothing(folder, desk):
    for file in (*folder.glob("*HairDryer*"), *folder.glob("decision*ToyCircuit*"), desk / "report.pdf"):
        file.unlink()
    (folder / SCANNER).write_text("section_00_0001.wav,0.5\n")
    (desk / "team.yaml").write_text(TEMPLATE)
    with pytest.raises(UserError) as refusal:
        package(systems=[folder])
    for cause in ("scores for HairDryer", "decisions for ToyCircuit", "199 clips of Scanner", "PLACEHOLDER", "report"):
        assert cause in str(refusal.value)
    assert not (desk / "submissions").exists()


@pytest.mark.parametrize("rehearsal", [False, True])
def test_a_zip_that_fails_validation_gets_no_name(folder, desk, rehearsal):
    with (folder / SCANNER).open("a") as stream:
        stream.write("section_00_0000.wav,0.5\n")  # this machine's clips start at 0001
    with pytest.raises(UserError, match=r"wrong labels: 'section_00_0000\.wav'"):
        package(systems=[folder], rehearsal=rehearsal)
    assert not (desk / "submissions").exists()


def test_a_report_that_is_no_pdf_is_refused(folder):
    with pytest.raises(UserError, match=r"team\.yaml is not a PDF"):
        package(systems=[folder], report="team.yaml")


def test_a_fifth_system_is_refused(folder, desk):
    copies = [shutil.copytree(folder, desk / f"a-long-name-{number}") for number in range(4)]
    submission = package(systems=copies)
    short = {yaml.safe_load(member(submission, f"_{n}.meta.yaml"))["submission"]["abbreviation"] for n in (1, 2, 3, 4)}
    assert len(short) == 4
    with pytest.raises(UserError, match="At most 4"):
        package(systems=[*copies, folder])


def test_team_file_and_report_are_found_in_submissions_but_never_guessed(folder, desk):
    (desk / "submissions").mkdir()
    shutil.move("report.pdf", "submissions")
    assert package(systems=[folder]).report_file == Path("submissions/report.pdf")
    shutil.copy("team.yaml", "submissions")
    with pytest.raises(UserError, match="Choose one with --team"):
        package(systems=[folder])


def test_a_rehearsal_stays_one_under_any_name_even_when_complete(folder, desk):
    result = CliRunner().invoke(app, ["package", "--system", str(folder), "--rehearsal"])
    assert "rehearsal_Last_INST_task2_2024.zip: a rehearsal" in result.stdout
    final = next((desk / "submissions").glob("*.zip")).rename("final.zip")
    result = CliRunner().invoke(app, ["validate", str(final)])
    assert (result.exit_code, "is a rehearsal, not a valid submission" in result.stdout) == (1, True)
    result = CliRunner().invoke(app, ["validate", str(final), "--rehearsal"])
    assert (result.exit_code, "not a valid submission" in result.stdout) == (0, True)


def test_a_rehearsal_needs_neither_team_file_nor_report(folder):
    submission = package(systems=[folder], rehearsal=True, look_in=())
    assert submission.path.name == "rehearsal_PLACEHOLDER_PLACEHOLDER_task2_2024.zip"
    assert b"PLACEHOLDER" in member(submission, ".pdf")


def test_a_teams_text_stays_text_in_the_report_material(folder, desk):
    (desk / "report.pdf").unlink()
    add_to_team("systems: {mine: {name: '\\input{x} 5% <b>', description: {front_end: 'a_b & *c*'}}}\n")
    material = package(systems=[folder], report_material=True)
    assert material.files == sorted(material.path.iterdir(), reverse=True)
    latex, markdown = (path.read_text() for path in material.files)
    assert r"\subsection{System 1: \textbackslash{}input\{x\} 5\% \textless{}b\textgreater{}}" in latex
    assert r"\item[Front end] a\_b \& {*}c{*}" in latex
    assert r"- **Front end:** a\_b \& \*c\*" in markdown


@pytest.mark.parametrize("year", ["2020", "2021", "2022", "2024"])
def test_the_reference_systems_keep_their_scores_through_packaging(shared, desk, year):
    reference = shared / "reference" / year
    path = package(systems=[reference / "system"]).path
    before, after = (
        evaluate(source, ground_truth=reference / "ground_truth", intervals=False).systems[0]
        for source in (reference / "system", path)
    )
    assert validate(path).valid
    assert after.sections == before.sections
