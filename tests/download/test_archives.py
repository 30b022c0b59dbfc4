import stat
import subprocess
import sys
import zipfile

import pytest

from dcase_asd.data import archives
from dcase_asd.data.archives import unpack_archives
from dcase_asd.support.errors import UserError
from dcase_asd.support.progress import SILENT


def make_zip(path, files, method=zipfile.ZIP_STORED):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("[!.]*") if path.is_file()}


def test_a_zip_unpacks_without_the_litter_of_a_mac(tmp_path):
    files = {"fan/": "", "fan/a.wav": "a", "fan\\b.wav": "b", "fan/._a.wav": "", "__MACOSX/fan/a.wav": ""}
    (folder,) = unpack_archives([make_zip(tmp_path / "dev_fan.zip", files)], tmp_path / "out", SILENT)
    assert contents(folder) == {"fan/a.wav": "a", "fan/b.wav": "b"}
    assert not list(folder.rglob("._*"))


def test_a_corrected_release_replaces_the_first(tmp_path, notes):
    names = ("dev_ToyCar.zip", "dev_ToyCar_r2.zip", "dev_ToyCarEmu.zip")
    folders = unpack_archives([make_zip(tmp_path / name, {"a": name}) for name in names], tmp_path / "out", notes)
    assert [contents(folder)["a"] for folder in folders] == list(names[1:])
    assert "Leaving out dev_ToyCar.zip" in notes.text


def test_zips_of_one_name_in_two_folders_stay_apart(tmp_path):
    zips = [make_zip(tmp_path / place / "dev_fan.zip", {"a": place}) for place in ("one", "two")]
    assert [contents(folder)["a"] for folder in unpack_archives(zips, tmp_path / "out", SILENT)] == ["one", "two"]


def test_only_a_changed_zip_is_unpacked_again(tmp_path):
    path = make_zip(tmp_path / "a.zip", {"old": "1"})
    (folder,) = unpack_archives([path], tmp_path / "out", SILENT)
    (folder / "old").write_text("untouched")
    assert contents(*unpack_archives([path], tmp_path / "out", SILENT)) == {"old": "untouched"}
    make_zip(path, {"new": "22"})
    assert contents(*unpack_archives([path], tmp_path / "out", SILENT)) == {"new": "22"}
    assert list((tmp_path / "out").iterdir()) == [folder]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: content[:-30],
        lambda content: content.replace(b"second", b"sec0nd"),
        lambda content: content[9:],
        lambda _: b"<html>",
    ],
)
def test_a_damaged_zip_is_named_and_leaves_the_earlier_contents(tmp_path, spoil):
    path = make_zip(tmp_path / "a.zip", {"a": "earlier"})
    (folder,) = unpack_archives([path], tmp_path / "out", SILENT)
    path.write_bytes(spoil(make_zip(path, {"a": "first", "b": "second"}).read_bytes()))
    with pytest.raises(UserError, match=r"a\.zip is damaged"):
        unpack_archives([path], tmp_path / "out", SILENT)
    assert list((tmp_path / "out").iterdir()) == [folder]
    assert contents(folder) == {"a": "earlier"}


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "..\\escaped", "{here}/escaped", "link"])
def test_nothing_is_written_outside_and_no_link_is_made(tmp_path, name):
    entry = zipfile.ZipInfo(name.format(here=tmp_path))
    entry.external_attr = (stat.S_IFLNK if name == "link" else stat.S_IFREG) << 16
    with pytest.raises(UserError, match="not safe"):
        unpack_archives([make_zip(tmp_path / "a.zip", {"fine": "", entry: ".."})], tmp_path / "out", SILENT)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.zip", "out"]


@pytest.mark.parametrize(
    ("files", "method", "message"),
    [
        ({"a/b": "", "a\\b": ""}, zipfile.ZIP_STORED, "two entries"),
        ({"a": "", "a/b/c": ""}, zipfile.ZIP_STORED, "two entries"),
        ({"a/" * 40 + "b": ""}, zipfile.ZIP_STORED, "32 levels"),
        ({"a": ""}, zipfile.ZIP_BZIP2, "unusually compressed"),
    ],
)
def test_an_odd_zip_is_refused_with_its_cause(tmp_path, files, method, message):
    with pytest.raises(UserError, match=message):
        unpack_archives([make_zip(tmp_path / "a.zip", files, method)], tmp_path / "out", SILENT)


def test_a_zip_that_states_too_large_a_size_is_refused_before_anything_is_written(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a", "")
        archive.getinfo("a").file_size = archives.MAX_UNPACKED_BYTES + 1
    with pytest.raises(UserError, match="64 GiB"):
        unpack_archives([tmp_path / "a.zip"], tmp_path / "out", SILENT)


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_a_million_entries_are_refused_under_a_memory_cap(tmp_path):
    content = make_zip(tmp_path / "a.zip", {"a": ""}).read_bytes()
    start, end = content.index(b"PK\1\2"), content.index(b"PK\5\6")
    index = content[start:end] * 10**6
    closing = content[end : end + 12] + len(index).to_bytes(4, "little") + content[end + 16 :]
    (tmp_path / "a.zip").write_bytes(content[:start] + index + closing)
    script = (
        "import resource; from pathlib import Path; from dcase_asd.data.archives import *;"
        "resource.setrlimit(resource.RLIMIT_DATA, (100 * 2**20,) * 2);"
        "unpack_archives([Path('a.zip')], Path('out'), Progress())"
    )
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "UserError: a.zip is past the limit of 200,000 entries" in result.stderr
