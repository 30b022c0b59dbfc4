import json
import re
import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from dcase_asd import UserError, prepare
from dcase_asd.challenge.editions import EDITIONS
from dcase_asd.support.files import entry_state, file_state
from tests.helpers import own_recordings, tone, write_audio


def contents(dataset):
    return [(clip.machine, clip.split, clip.name, clip.digest) for clip in dataset.clips]


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.is_symlink()) for path in folder.rglob("*")}


def test_prepare_counts_by_machine_section_domain_and_split(tiny_data, cli):
    result = cli("prepare", "--year", 2021, "--data", tiny_data(parts=["dev", "eval"]))
    rows = [line.split() for line in result.out.splitlines()]
    assert ["fan", "00", "dev", "source", "5", "2", "2", "-"] in rows
    assert ["slider", "05", "eval", "target", "3", "-", "-", "4"] in rows
    assert "192 clips of synthetic audio" in result.out


def test_the_source_is_left_as_it_is_and_the_manifest_has_relative_paths(tiny_data):
    data = tiny_data()
    before = snapshot(data)
    prepare(2021, data)
    assert snapshot(data) == before
    manifest = json.loads(Path("dcase-workspace/data/2021/manifest.json").read_text())
    assert manifest["clips"][0][manifest["columns"].index("path")].startswith("dev_data/fan/source_test/section_00")


def test_a_machines_own_folder_and_a_choice_of_machines_agree(tiny_data):
    data = tiny_data()
    assert contents(prepare(2021, data / "dev_data/fan")) == contents(prepare(2021, data, machines=["FAN"]))


def test_zips_and_their_unpacked_folders_count_once(tiny_data):
    data = tiny_data()
    expected = contents(prepare(2021, data))
    for machine in ("fan", "slider"):
        shutil.make_archive(f"zips/dev_data_{machine}", "zip", data / "dev_data", machine)
    assert contents(prepare(2021, "zips")) == expected
    shutil.copytree(data / "dev_data/fan", "zips/fan")
    assert contents(prepare(2021, "zips", workspace="second")) == expected
    assert len(list(Path("second/data/2021/unpacked").iterdir())) == 1


def test_the_official_baselines_tree_counts_each_clip_once(tiny_data):
    data = tiny_data()
    raw = Path("data/dcase2021t2/dev_data/raw")
    shutil.copytree(data / "dev_data", raw)
    shutil.copytree(tiny_data(2022, "other") / "dev_data", "data/dcase2022t2/dev_data/raw")
    for copy in ("test", "test_rename"):
        shutil.copytree(raw / "fan/source_test", raw / "fan" / copy)
    found = prepare(2021, "data")
    assert contents(found) == contents(prepare(2021, data))
    assert found.left_out == {"in test_rename/ folders": 12, "second copies of a clip": 12}


def test_two_different_clips_of_one_name_are_refused(tiny_data):
    data = tiny_data()
    clip = next((data / "dev_data/fan/train").iterdir())
    write_audio(data / "backup/fan/train" / clip.name, tone(100))
    with pytest.raises(UserError, match="same clip by name, but their content differs"):
        prepare(2021, data)


def test_a_macs_litter_and_letter_case_change_nothing(tiny_data):
    data = tiny_data()
    expected = contents(prepare(2021, data))
    clip = next((data / "dev_data/fan/train").iterdir())
    clip.with_name(f"._{clip.name}").write_bytes(b"litter")
    (data / "__MACOSX/fan/train").mkdir(parents=True)
    (data / "__MACOSX/fan/train" / clip.name).write_bytes(b"litter")
    clip.rename(clip.with_suffix(".WAV"))
    (data / "dev_data/fan").rename(data / "dev_data/Fan")
    assert contents(prepare(2021, data)) == expected


def test_a_wrong_folder_gets_the_expected_layout(tmp_path):
    (tmp_path / "nothing").mkdir()
    with pytest.raises(UserError, match=r"No clips in nothing.*dev_data/ToyCar/train/section_00_source_train"):
        prepare(2021, "nothing")


@pytest.mark.parametrize(
    ("made", "asked", "cause"),
    [(2021, 2022, "no source_test folders"), (2020, 2021, "not a clip name of 2021"), (2023, 2026, "2 channels")],
)
def test_another_years_data_is_refused(tiny_data, made, asked, cause):
    with pytest.raises(UserError, match=cause):
        prepare(asked, tiny_data(made, machines=["fan"]))


def test_a_faulty_clip_among_the_training_clips_is_refused(tiny_data):
    data = tiny_data(2020)
    write_audio(data / "dev_data/fan/train/anomaly_id_00_00000001.wav", tone(100))
    with pytest.raises(UserError, match=r"anomaly_id_00_00000001\.wav: its name is not that of a normal training"):
        prepare(2020, data)


def test_an_evaluation_set_without_training_clips_names_the_additional_set(tiny_data):
    data = tiny_data(parts=["eval"])
    shutil.rmtree(data / "eval_data/fan/train")
    with pytest.raises(UserError, match=r"additional training set, eval_data_fan_train\.zip"):
        prepare(2021, data)


@pytest.mark.parametrize("year", EDITIONS)
def test_every_editions_parts_are_told_apart(tiny_data, year):
    edition = EDITIONS[year]
    machines = [next(iter(edition.sections[part])) for part in ("dev", "eval")]
    dataset = prepare(year, tiny_data(year, machines=machines, parts=["dev", "eval"], seconds=0.1))
    for part in ("dev", "eval"):
        assert set(dataset.test_clips(part)) == {group for group in edition.groups(part) if group.machine in machines}


def roles(dataset):
    return Counter((clip.split, clip.anomalous) for clip in dataset.clips)


def test_own_recordings_take_their_labels_from_their_folders():
    folder = own_recordings()
    write_audio(folder / "test/unknown.flac", tone(200))
    expected = {("train", False): 12, ("test", False): 3, ("test", True): 3, ("test", None): 1}
    assert roles(prepare("pump", folder)) == expected


def test_own_test_folders_may_lie_anywhere():
    folder = own_recordings()
    (folder / "test/normal").rename("monday")
    (folder / "test/faulty").rename(folder / "tuesday")
    dataset = prepare("pump", folder, test_normal="monday", test_faulty=folder / "tuesday")
    assert roles(dataset) == {("train", False): 12, ("test", False): 3, ("test", True): 3}


def test_an_own_clip_that_may_be_faulty_is_not_trained_on():
    write_audio(own_recordings() / "anomaly_7.wav", tone(200))
    with pytest.raises(UserError, match=r"anomaly_7\.wav: its name calls it faulty"):
        prepare("pump", "recordings")


@pytest.mark.parametrize("name", ["two\nlines.wav", "caf\udce9.wav"])
def test_a_name_that_no_score_file_could_hold_is_refused(name):
    (own_recordings() / "hum 0.wav").rename(Path("recordings", name))
    with pytest.raises(UserError, match="rename it"):
        prepare("pump", "recordings")


def test_mimiis_layout_gives_machines_and_ids_with_normal_test_clips():
    for unit in ("-6_dB/fan/id_00", "-6_dB/fan/id_02", "6_dB/fan/id_00"):
        for label, count in (("normal", 8), ("abnormal", 3)):
            for number in range(count):
                write_audio(f"mimii/{unit}/{label}/{number:08d}.wav", tone(200, seed=10 * count + number))
    dataset = prepare("mimii", "mimii")
    assert dataset.rules.sections["dev"] == {"6_dB-fan": (0,), "minus6_dB-fan": (0, 2)}
    assert roles(dataset) == {("train", False): 15, ("test", False): 9, ("test", True): 9}


def test_a_data_sets_name_cannot_lead_out_of_the_workspace():
    with pytest.raises(UserError, match="cannot name a data set"):
        prepare("../elsewhere", own_recordings())


@pytest.mark.parametrize(
    "folder",
    ["not_ok", "FaultySounds", "defekt", "good", "train/monday", "test/no_fault", "test/faulty/old", "bad/id_00"],
)
def test_any_other_subfolder_is_refused_with_the_options_that_settle_it(folder):
    write_audio(own_recordings() / folder / "0.wav", tone(200, seed=90))
    with pytest.raises(UserError, match=rf"(?s){folder}: this folder's name gives it no role.*--train .*--test-faulty"):
        prepare("pump", "recordings")
    assert len(prepare("pump", "recordings", ignore=f"recordings/{folder}").clips) == 18


def test_options_give_any_folder_its_role_and_run_shows_what_it_took(cli):
    for seed, folder in enumerate(["mon", "tue/early", "gut", "defekt", "kaputt"]):
        for number in range(3):
            write_audio(f"sounds/{folder}/{number}.wav", tone(200, seed=10 * seed + number))
    options = "--train sounds/mon --train sounds/tue --test-normal sounds/gut"
    options += " --test-faulty sounds/defekt --test-faulty sounds/kaputt"
    printed = cli("run", "--recipe", "spectral-knn", "--name", "pump", "--data", "sounds", *options.split()).out
    assert re.search(r"Training clips: 3 in \S+mon, 3 in \S+early\.\nNormal test clips: 3 in \S+gut\.", printed)
    assert re.search(r"Faulty test clips: 3 in \S+defekt, 3 in \S+kaputt\.", printed)
    assert cli("run", "--recipe", "twfr-gmm").code == 0  # the roles are remembered


def test_a_role_for_the_whole_folder_leaves_the_documented_names_theirs():
    write_audio(own_recordings() / "monday/0.wav", tone(200, seed=90))
    expected = {("train", False): 13, ("test", False): 3, ("test", True): 3}
    assert roles(prepare("pump", "recordings", train="recordings")) == expected
    write_audio("recordings/monday/faulty/0.wav", tone(200, seed=91))
    with pytest.raises(UserError, match="it is called faulty, but lies in a --train folder"):
        prepare("pump", "recordings", train="recordings")


@pytest.mark.parametrize("year", [2020, 2023])
def test_the_challenges_clips_are_not_merged_into_one_machine(tiny_data, year):
    with pytest.raises(UserError, match=r"challenge's names.*Use --year"):
        prepare("mine", tiny_data(year) / "dev_data/fan")


def test_an_unusable_test_clip_of_ones_own_is_named_and_spares_the_others():
    (own_recordings() / "test/normal/empty.wav").touch()
    dataset = prepare("pump", "recordings")
    assert (len(dataset.clips), "empty.wav: not readable" in str(dataset.left_out)) == (18, True)


def test_a_clips_state_does_not_rest_on_a_directory_entry_which_on_windows_has_no_inode():
    Path("clip.wav").touch()
    assert entry_state(SimpleNamespace(path="clip.wav")) == file_state(Path("clip.wav").stat())
