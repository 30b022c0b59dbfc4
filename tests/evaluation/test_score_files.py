import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dcase_asd.challenge import csv_text
from dcase_asd.challenge.score_files import decisions_csv, read_decisions, read_scores, scores_csv
from dcase_asd.support.errors import UserError

CLEAN = "section_00_0000.wav,0.5\nsection_00_0001.wav,-1.25\n"
SCORES = {"section_00_0000.wav": 0.5, "section_00_0001.wav": -1.25}

names = st.text(st.sampled_from("ab0é機 ,;\t\n\r\"'/\\=+-@.\ufeff\udcff"), min_size=1, max_size=6)
quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def saved(tmp_path, content):
    path = tmp_path / "scores.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_files_are_written_by_ascending_name_at_full_precision():
    assert scores_csv({"b.wav": 1 / 3, "a.wav": -2}) == b"a.wav,-2.0\nb.wav,0.3333333333333333\n"
    assert decisions_csv({"b.wav": True, "a.wav": False}) == b"a.wav,0\nb.wav,1\n"


def test_any_names_and_scores_survive_a_round_trip(tmp_path):
    @quick
    @given(st.dictionaries(names, st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4))
    def check(scores):
        decisions = {name: score > 0 for name, score in scores.items()}
        assert read_scores(saved(tmp_path, scores_csv(scores))) == scores
        assert read_decisions(saved(tmp_path, decisions_csv(decisions))) == decisions

    check()


def test_a_name_never_reaches_a_spreadsheet_as_a_formula():
    text = scores_csv({"=1+1.wav": 0, "@a.wav": 0, "-a.wav": 0, " +a.wav": 0}).decode()
    assert [name[0] for name, _ in csv.reader(io.StringIO(text))] == ["'"] * 4


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        "file,score\n" + CLEAN,
        "0,1\n" + CLEAN,
        "Our scores, second try\n\nfile,score\n" + CLEAN + "\n,\n",
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ",,"),
        CLEAN.replace(",", "\t"),
        "sep=;\nDatei;Wert\nsection_00_0000.wav;0,5;\nsection_00_0001.wav;-1,25;\n",
        '"section_00_0001.wav","\N{MINUS SIGN}125E-2"\n"section_00_0000.wav", .5',
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_scores(tmp_path, content):
    assert read_scores(saved(tmp_path, content)) == SCORES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("0.5", "nan"), "line 1: section_00_0000.wav has 'nan', which is not a finite number"),
        (CLEAN.replace("0.5", "n/a"), "line 1: section_00_0000.wav has 'n/a'"),
        (CLEAN.replace("-1.25", "-inf"), "line 2: section_00_0001.wav has '-inf'"),
        (CLEAN.replace("0.5", ""), "line 1: 1 field in 'section_00_0000.wav'"),
        (CLEAN.replace("0.5", "0,5"), "line 1: 3 fields"),
        (CLEAN + "section_00_0000.wav,3\n", "line 3: section_00_0000.wav is repeated"),
        ("a.wav;1,234\nb.wav;0.5\n", "line 1: a.wav has '1,234'"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("", "has no rows"),
    ],
)
def test_a_faulty_file_is_refused_with_the_row_and_the_cause(tmp_path, content, cause):
    with pytest.raises(UserError, match=cause):
        read_scores(saved(tmp_path, content))


def test_decisions_are_never_rounded(tmp_path):
    assert read_decisions(saved(tmp_path, "a.wav,1.0\nb.wav,False\n")) == {"a.wav": True, "b.wav": False}
    with pytest.raises(UserError, match=r"(?s)0 or 1.*b\.wav: 0\.7"):
        read_decisions(saved(tmp_path, "a.wav,1\nb.wav,0.7\n"))


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with pytest.raises(UserError, match="limit of 16 MiB"):
        read_scores(saved(tmp_path, b"a" * (csv_text.MAX_BYTES + 1)))
    with pytest.raises(UserError, match="limit of 250,000 lines"):
        read_scores(saved(tmp_path, b"\n" * (csv_text.MAX_LINES + 1)))
