import codecs
from pathlib import Path

import pytest
import yaml

from dcase_asd.challenge.editions import EDITIONS
from dcase_asd.challenge.submission.meta import DESCRIPTION_KEYS, SystemFacts, meta_yaml
from dcase_asd.challenge.submission.team import read_team
from dcase_asd.support.errors import UserError
from dcase_asd.workspace.records import Description


@pytest.fixture
def team_with(desk):
    def read(old, new):
        text = (desk / "team.yaml").read_text()
        assert old in text
        (desk / "team.yaml").write_text(text.replace(old, new, 1), encoding="utf-8")
        return read_team(desk / "team.yaml")

    return read


def test_the_example_file_holds_nothing_but_the_placeholders():
    example = read_team(Path(__file__).parents[2] / "submissions" / "team.example.yaml")
    assert example == read_team(None)
    assert example.has_placeholders


def test_runs_describe_themselves_under_the_keys_of_the_meta_file():
    assert tuple(Description.model_fields) == DESCRIPTION_KEYS


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\xe4", "a\u0308").encode(),
        lambda text: text.replace("    corresponding: true\n", "").encode(),
    ],
    ids=["byte-order mark", "UTF-16", "CRLF", "decomposed accents", "a sole author"],
)
def test_a_team_file_reads_the_same_however_it_is_saved(desk, team_with, save):
    clean = team_with("Last", "L\xe4st")
    path = desk / "team.yaml"
    path.write_bytes(save(path.read_text(encoding="utf-8")))
    assert read_team(path).meta_authors() == clean.meta_authors()


@pytest.mark.parametrize(
    ("name", "label"),
    [("Łäßt", "Lasst"), ("Øñe Twö", "One-Two"), ("L'ast_näme", "Last-name"), ("Đệ", "De")],
)
def test_accents_leave_the_label_and_stay_in_the_name(team_with, name, label):
    team = team_with("Last", name)
    assert (team.team_label, team.meta_authors()[0]["lastname"]) == (f"{label}_INST", name)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Last", "姓", "Set 'label: Lastname_Institute'"),
        ("authors:", "label: ../up_INST\nauthors:", "cannot start a label"),
        ("City, Country", "NO", "location: YAML reads this as False, which is not text. Put it in quotes"),
        ("First", "", "firstname: is empty"),
        ("email", "e-mail", "e-mail: unknown key"),
        ("@", " at ", "not an e-mail address"),
        ("    lastname", "    firstname", "'firstname' is repeated"),
        ("    lastname", "\tlastname", "spaces, not tabs"),
        ("      abbreviation: INST\n", "", "needs an 'abbreviation'"),
        ("authors:", "systems: {a: {description: {frontend: x}}}\nauthors:", "Did you mean 'front_end'"),
        ("authors:", "systems: {a: {abbreviation: Eleven-long}}\nauthors:", "at most 10"),
    ],
)
def test_a_mistake_is_named_with_its_key(team_with, old, new, message):
    with pytest.raises(UserError, match=message):
        team_with(old, new)


def test_several_authors_need_exactly_one_corresponding(desk, team_with):
    author = (desk / "team.yaml").read_text().removeprefix("authors:\n")
    with pytest.raises(UserError, match="exactly one"):
        team_with(author, author * 2)
    team = team_with(
        "Last\n    email: first.last@example.org\n    corresponding: true", "Other\n    email: o@example.org"
    )
    assert team.team_label == "Last_INST"
    assert ["corresponding" in author for author in team.meta_authors()] == [False, True]


@pytest.mark.parametrize("text", ["No", "1e3", "a: b # c", '"\\', "!!python/object:x", "*a", "姓 é"])
def test_text_stays_text_in_the_meta_file(text):
    written = meta_yaml(EDITIONS["2024"], "label", [{"lastname": text}], None, SystemFacts(text))
    submission = yaml.safe_load(written)["submission"]
    assert (submission["name"], submission["authors"]) == (text, [{"lastname": text}])
    assert b'  name: "' in written
