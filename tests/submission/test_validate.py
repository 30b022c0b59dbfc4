import codecs
import json
import subprocess
import sys
import zipfile

import pytest
from typer.testing import CliRunner

from dcase_asd.challenge.editions import EDITIONS
from dcase_asd.cli.app import app
from dcase_asd.commands.validate import validate
from dcase_asd.support.errors import UserError

SYSTEM = "task2/Last_INST_task2_1"
META = f"{SYSTEM}/Last_INST_task2_1.meta.yaml"
REPORT = "task2/Last_INST_task2.technical_report.pdf"
SCORES = f"{SYSTEM}/anomaly_score_ToyCircuit_section_00_test.csv"
DECISIONS = f"{SYSTEM}/decision_result_ToyCircuit_section_00_test.csv"
SECOND_ROW = f"section_00_0001.wav,{1 / 7}\n".encode()


def text(faults):
    return "\n".join(f"{fault.where}: {fault.message}" for fault in faults)


def renamed(files, old, new):
    return {name.replace(old, new): content for name, content in files.items()}


def swap(old, new):
    def change(content):
        assert old in content
        return content.replace(old, new, 1)

    return change


@pytest.mark.parametrize("year", EDITIONS)
def test_a_faultless_archive_is_valid_and_tells_its_edition(submission, zipped, year):
    result = validate(zipped(submission(year)))
    assert (result.valid, result.edition, result.systems, result.warnings) == (True, year, ("Last_INST_task2_1",), ())


@pytest.mark.parametrize("below", ["", "task2"])
def test_an_unpacked_submission_is_valid_from_either_level(submission, zipped, tmp_path, below):
    with zipfile.ZipFile(zipped(submission(systems=4))) as archive:
        archive.extractall(tmp_path / "unpacked")
    result = validate(tmp_path / "unpacked" / below)
    assert (result.valid, len(result.systems), result.warnings) == (True, 4, ())


@pytest.mark.parametrize(
    ("path", "change", "message"),
    [
        (SCORES, lambda content: codecs.BOM_UTF8 + content, "byte-order mark"),
        (SCORES, lambda content: content.decode().encode("utf-16"), "UTF-16"),
        (SCORES, lambda content: b"file,score\n" + content, "header"),
        (SCORES, lambda content: b"0,1\n" + content, "header"),
        (SCORES, lambda content: content + b"\n", "blank lines, on which the evaluator stops: line 201"),
        (SCORES, lambda content: content.replace(b"\n", b"\r\r\n"), "blank lines"),
        (SCORES, lambda content: content.replace(b",", b";"), "semicolons"),
        (SCORES, lambda content: content.replace(b"\n", b",\n"), "two fields"),
        (SCORES, lambda content: content + SECOND_ROW, "repeats 'section_00_0001.wav'"),
        (SCORES, lambda content: b"", "no rows"),
        (SCORES, lambda content: b"\n" * 2**21, "limit of 1 MiB"),
        (SCORES, swap(b"_0002.wav", b"_2.wav"), "wrong labels: 'section_00_2.wav'"),
        (SCORES, swap(b"section_00_0002", b"section_00_test_0002"), "wrong labels"),
        (SCORES, swap(SECOND_ROW, b""), "lacks 1 of its 200 clips: section_00_0001.wav"),
        (SCORES, swap(SECOND_ROW, b"section_00_0001.wav,nan\n"), "'nan' on line 2"),
        (SCORES, swap(SECOND_ROW, b"section_00_0001.wav,tensor(0.5)\n"), "not finite numbers"),
        (DECISIONS, swap(b",0\n", b",0.7\n"), "not 0 or 1"),
        (DECISIONS, swap(b",0\n", b",False\n"), "not 0 or 1"),
        (META, swap(b"  name:", b"\tname:"), "tabs on line 3"),
        (META, swap(b"    lastname:", b"   lastname:"), "not valid YAML"),
        (META, swap(b"task2_1", b"task2_2"), "but its folder is"),
        (META, swap(b"    corresponding: true\n", b""), "exactly one author"),
        (META, swap(b"      location:", b"    location:"), "author 1 needs text for affiliation.location"),
        (META, lambda content: b"just words", "needs text for submission.label"),
        (META, swap(b'"Institute"', b"PLACEHOLDER"), "still has PLACEHOLDER"),
        (REPORT, lambda content: b"\\documentclass{article}", "not a PDF"),
    ],
)
def test_what_would_break_or_mislead_the_organisers_is_an_error(submission, zipped, path, change, message):
    files = submission()
    result = validate(zipped(files | {path: change(files[path])}))
    assert message in text(result.errors)
    assert {fault.where for fault in result.errors} == {path}


@pytest.mark.parametrize(
    ("path", "change", "message"),
    [
        (SCORES, lambda content: content.replace(b",", b",-"), "larger score must be more anomalous"),
        (SCORES, lambda content: b"".join(row[:20] + b"1\n" for row in content.splitlines()), "same score"),
        (DECISIONS, lambda content: content.replace(b"\n", b".0\n"), "otherwise than 0 and 1"),
        (META, swap(b'"Short"', b"Fourteen-signs"), "14 characters"),
        (META, swap(b"4204083", b"4,204,083"), "without separators"),
        (META, lambda content: content.replace(b"62.5", b"0.625"), "fractions"),
        (META, swap(b"pauc: 62.5", b"pauc: 12.5"), "standardised"),
        (META, swap(b"pauc:", b"averaged_pauc:"), "have the keys"),
        (META, swap(b"fan:", b"pump:"), "results for pump"),
        (META, swap(b"    front_end: null\n", b""), "lacks description.front_end"),
        (META, swap(b"front_end: null", b"front_end: [a, b]"), "one text with commas"),
        (META, swap(b"code: null", b"code: https://github.com/nttcslab/dcase2023_task2_baseline_ae"), "baseline"),
        (META, swap(b"sets: null", b"sets: [{name: DCASE 2024 Task 2 Development Dataset, url: x}]"), "not external"),
        (REPORT, lambda content: content[:200], "cut short"),
    ],
)
def test_what_the_organisers_can_live_with_is_a_warning(submission, zipped, path, change, message):
    files = submission()
    result = validate(zipped(files | {path: change(files[path])}))
    assert result.valid
    assert message in text(result.warnings)


def test_harmless_differences_pass_without_a_word(submission, zipped):
    files = submission()
    files[SCORES] = b"\r\n".join(reversed(files[SCORES].splitlines()))
    files[META] = codecs.BOM_UTF8 + files[META].replace(b"null", b"!!null").replace(b"\n", b"\r\n")
    files |= {"__MACOSX/task2/._x": b"", "task2/.DS_Store": b"", "task1/Last_INST_task1_1/a.meta.yaml": b""}
    result = validate(zipped(renamed(files, "task2.technical", "task2_1.technical")))
    assert (result.errors, result.warnings) == ((), ())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("task2/", "submission/task2/", "a folder too many"),
        ("task2/", "Task 2/", "wrong place"),
        (f"{SYSTEM}/", "", "lying loose"),
        ("score_ToyCircuit", "score_toycircuit", "named anomaly_score_ToyCircuit_section_00_test.csv. Letter case"),
        ("_test.csv", ".csv", "must be named anomaly_score_Scanner_section_00_test.csv"),
        ("Scanner_section_00_test", "DCASE2024T2Scanner_section_00_test_seed13711_id(0_)_Eval", "must be named"),
        (".meta.yaml", ".meta.yml", "must be named Last_INST_task2_1.meta.yaml"),
        ("task2_1", "task2_5", "not named by a label"),
        (REPORT, "task2/report.docx", "lacks the technical report"),
        (REPORT, "task2/../../report.pdf", "unpacked outside"),
        (META, f"{SYSTEM}/notes.txt", "lacks Last_INST_task2_1.meta.yaml"),
        (DECISIONS, f"{SYSTEM}/notes.txt", "a decision file together"),
    ],
)
def test_wrong_names_and_places_are_errors(submission, zipped, old, new, message):
    assert message in text(validate(zipped(renamed(submission(), old, new))).errors)


@pytest.mark.parametrize(
    ("year", "old", "new", "message"),
    [
        ("2024", "task2/", "", "systems at the top"),
        ("2024", "/", "\\", "backslashes"),
        ("2024", REPORT, "task2/paper.pdf", "not named as the report usually is"),
        ("2022", "_test.csv", ".csv", "lacks the `_test`"),
        ("2023", "_test.csv", ".csv", "lacks the `_test`"),
    ],
)
def test_names_that_no_known_rule_forbids_are_warnings(submission, zipped, year, old, new, message):
    result = validate(zipped(renamed(submission(year), old, new)))
    assert result.valid
    assert message in text(result.warnings)


def test_the_unverified_meta_keys_of_2023_are_no_hard_check(submission, zipped):
    files = submission("2023")
    result = validate(zipped(files | {META: files[META].replace(b"location:", b"place:")}))
    assert result.valid
    assert "affiliation.location" in text(result.warnings)


def test_a_stray_score_file_is_an_error_only_where_the_evaluator_counts_it(submission, zipped):
    stray = {f"{SYSTEM}/anomaly_score_fan_id_01 copy.csv": b""}
    assert "would take it" in text(validate(zipped(submission("2020") | stray)).errors)
    assert "no part of" in text(validate(zipped(submission("2024") | stray)).warnings)


def test_a_fifth_system_is_an_error(submission, zipped):
    assert "has 5 systems" in text(validate(zipped(submission(systems=5))).errors)


def test_a_heap_of_systems_is_refused_unread(zipped):
    result = validate(zipped({f"task2/A_{number}_task2_1/a.meta.yaml": b"" for number in range(1000)}))
    assert [fault.message for fault in result.errors] == ["has 1000 systems, and at most 4 are allowed."]


def test_development_results_are_not_taken_for_a_submission(zipped):
    result = validate(zipped({f"{SYSTEM}/anomaly_score_fan_section_00_test.csv": b""}))
    assert "Development results are not submitted" in text(result.errors)


def test_all_faults_are_listed_at_once(submission, zipped):
    files = submission()
    files[SCORES] = codecs.BOM_UTF8 + b"name;score\n" + files[SCORES].replace(b",", b";") + b"\n"
    files[META] = files[META].replace(b"  name:", b"  name:\t").replace(b"email", b"mail")
    del files[REPORT]
    errors = text(validate(zipped(files)).errors)
    for cause in ("byte-order", "header", "semicolons", "blank", "tabs", "needs text for email", "technical report"):
        assert cause in errors


def test_a_rehearsal_waives_completeness_and_nothing_else(submission, zipped):
    files = {name: content for name, content in submission().items() if "Scanner" not in name}
    files[SCORES] = SECOND_ROW
    assert len(validate(zipped(files)).errors) == 2
    result = validate(zipped(files), rehearsal=True)
    assert (result.errors, len(result.waived), result.valid) == ((), 2, False)
    files[SCORES] = b"section_00_1.wav,0.5\n"
    assert "wrong labels" in text(validate(zipped(files), rehearsal=True).errors)


def test_a_zip_that_is_cut_short_is_an_error_and_a_missing_one_a_mistake(submission, zipped, tmp_path):
    path = zipped(submission())
    path.write_bytes(path.read_bytes()[:5000])
    assert "whole zip" in text(validate(path).errors)
    with pytest.raises(UserError, match="does not exist"):
        validate(tmp_path / "absent.zip")


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_bombs_are_refused_under_a_memory_cap(submission, zipped):
    aliases = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    path = zipped({name: content for name, content in submission().items() if name != SCORES} | {META: aliases})
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(SCORES, "w") as bomb,
    ):
        for _ in range(300):
            bomb.write(b"0" * 2**20)
    script = (
        "import resource, sys; from dcase_asd.commands.validate import validate;"
        "resource.setrlimit(resource.RLIMIT_DATA, (200 * 2**20,) * 2); print(validate(sys.argv[1]).errors)"
    )
    printed = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True).stdout
    assert "limit of 1 MiB" in printed
    assert "more than 20,000 values" in printed


def test_the_command_tells_errors_from_warnings_by_its_exit_status(submission, zipped):
    files = renamed(submission(), "task2/", "")
    result = CliRunner().invoke(app, ["validate", str(zipped(files))])
    assert (result.exit_code, "Warnings (1)" in result.stdout, "is a valid" in result.stdout) == (0, True, True)
    files["[red]\x1b[2J.pdf"] = b""
    result = CliRunner().invoke(app, ["validate", str(zipped(files))])
    assert (result.exit_code, "[red]" in result.stdout, "\x1b" in result.stdout) == (1, True, False)
    result = CliRunner().invoke(app, ["validate", str(zipped(files)), "--json"])
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["valid"], answer["edition"], len(answer["errors"])) == (1, False, "2024", 1)
