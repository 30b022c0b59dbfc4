"""An edition that appears after this release."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from dcase_asd import UserError, evaluate, package, prepare, run, validate
from tests.helpers import is_log, modification_times

RENAMED = {"fan": "Blender", "valveEmu": "gear_box", "Sander": "Lathe", "ToyDrone": "fridge"}
EDITION_FILE = Path("dcase-workspace/data/2027/edition.yaml")


@pytest.fixture
def stages(tiny_data):
    """The development set lies in audio/, and the evaluation set waits in later/."""
    data = tiny_data(2026, machines=list(RENAMED), parts=["dev", "eval"], test_clips=6)
    for old, new in RENAMED.items():
        for path in sorted(data.rglob(f"*{old}*")):
            path.rename(path.with_name(path.name.replace(old, new)))
    Path("later").mkdir()
    return data, (data / "eval_data").rename("later/eval_data")


@pytest.mark.parametrize(("recipe", "settings"), [("spectral-knn", []), ("lenet-mixup", ["features.bands=16"])])
def test_it_goes_to_an_archive_in_stages_and_trains_nothing_twice(stages, cli, recipe, settings):
    data, later = stages
    said = cli("prepare", "--year", 2027, "--data", data).err
    assert all(words in said for words in ("dev: Blender, gear_box", "2 channel", "Assumed as in 2026", "edition.yaml"))
    first = run(recipe, epochs=1, settings=settings)
    assert "may not be the organisers'" in " ".join(first.leaderboard.notes)
    finished = {path: time for path, time in modification_times(first.run.folder).items() if not is_log(path)}
    shutil.copytree(later, data / "eval_data", ignore=shutil.ignore_patterns("test"))
    assert list(run(recipe, epochs=1, settings=settings).run.dataset.rules.sections["eval"]) == ["Lathe", "fridge"]
    shutil.copytree(later, data / "eval_data", dirs_exist_ok=True)
    run(recipe, epochs=1, settings=settings)
    assert finished.items() < modification_times(first.run.folder).items()
    archive = package(rehearsal=True).path
    checked = validate(shutil.copy(archive, "renamed.zip"), rehearsal=True)
    assert (checked.edition, checked.errors, "organisers" in checked.warnings[0].message) == ("2027", (), True)
    assert validate(archive, rehearsal=True, workspace="none").errors == ()
    assert evaluate(archive, ground_truth=data / "ground_truth").systems[0].clips == 12


def test_outside_files_need_only_the_year_or_the_edition_file(stages, cli):
    folder = shutil.copytree(run("spectral-knn", 2027, stages[0]).run.folder / "dev", "theirs")
    expected = evaluate().systems[0].official_score
    for options in ((), ("--year", 2027, "--workspace", "none"), ("--edition", EDITION_FILE, "--workspace", "none")):
        printed = json.loads(cli("evaluate", folder, "--json", *options).out)
        assert (printed["systems"][0]["official_score"], printed["complete"]) == (expected, False)
    assert "official" not in cli("evaluate", folder).out


@pytest.mark.parametrize("in_place", [False, True])
def test_a_users_corrections_hold_when_more_data_arrives(stages, in_place):
    data, later = stages
    before = run("twfr-gmm", 2027, data).run.models()
    corrected = EDITION_FILE if in_place else Path("mine.yaml")
    text = EDITION_FILE.read_text().replace("decisions: true", "decisions: false").replace("channels: 2", "channels: 1")
    corrected.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    prepare(2027, data, edition=None if in_place else corrected)
    done = run("twfr-gmm", 2027, [data, later]).run
    assert [model.recipe["features"]["cancel_far"] for model in (*before.values(), *done.models().values())] == [
        *[True] * 2,
        *[False] * 4,
    ]
    with zipfile.ZipFile(package(rehearsal=True).path) as archive:
        assert [sum(word in name for name in archive.namelist()) for word in ("anomaly_score", "decision")] == [2, 0]


@pytest.mark.parametrize(
    ("made", "expected"), [(2020, ("id", "none")), (2021, ("section", "known")), (2024, ("section", "hidden"))]
)
def test_the_layout_of_any_earlier_year_is_recognised_in_its_zips(tiny_data, made, expected):
    data = tiny_data(made, machines=["fan", "Scanner"] if made == 2024 else ["fan"], parts=["dev", "eval"], seconds=0.1)
    for part in ("dev", "eval"):
        shutil.make_archive(f"zips/{part}_all", "zip", data / f"{part}_data")
    known, found = prepare(made, data), prepare(2027, "zips")
    assert (found.rules.section_word, found.rules.domains) == expected
    assert [clip[2:10] for clip in found.clips] == [clip[2:10] for clip in known.clips]
    assert set(found.rules.numbered_from_one) == ({"Scanner"} if made == 2024 else set())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name: 2028", "describes 2028, but --year is 2027"),
        ("origin: organisers", "unknown key"),
        ("sections: {dev: {fan: [0]}, eval: {fan: [0]}}", "same section in dev and in eval"),
        ("sections: {dev: {../x: [0]}, eval: {}}", "should match pattern"),
        ("domains: secret", "domains: Input should be"),
        ("- a list", "not an edition file"),
    ],
)
def test_a_faulty_edition_file_is_refused_with_its_cause(text, cause):
    Path("mine.yaml").write_text(text)
    with pytest.raises(UserError, match=f"(?s)mine.yaml.*{cause}"):
        prepare(2027, ".", edition="mine.yaml")
