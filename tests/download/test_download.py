import json
import random

import pytest

from dcase_asd.challenge.editions import EDITIONS
from dcase_asd.challenge.names import evaluation_clip_names, group_stem
from dcase_asd.data.download import download_edition
from dcase_asd.support.errors import UserError
from dcase_asd.support.progress import SILENT

FAN = random.Random(0).randbytes(2**20)

# Spelt out rather than taken from the edition table, which is what they check.
REAL_ARCHIVES = {
    "2020": (
        "fan",
        {3678171: "dev_data_fan.zip", 3727685: "eval_data_train_fan.zip", 3841772: "eval_data_test_fan.zip"},
    ),
    "2021": (
        "fan",
        {4562016: "dev_data_fan.zip", 4660992: "eval_data_fan_train.zip", 4884786: "eval_data_fan_test.zip"},
    ),
    "2022": ("fan", {6355122: "dev_fan.zip", 6462969: "eval_data_fan_train.zip", 6586456: "eval_data_fan_test.zip"}),
    "2023": (
        "fan shaker",
        {7882613: "dev_fan.zip", 7830345: "eval_data_shaker_train.zip", 7860847: "eval_data_shaker_test.zip"},
    ),
    "2024": (
        "fan 3dprinter",
        {
            10902294: "dev_fan.zip",
            11259435: "eval_data_3DPrinter_train_r2.zip",
            11363076: "eval_data_3DPrinter_test.zip",
        },
    ),
    "2025": (
        "fan ToyPet",
        {15097779: "dev_fan.zip", 15392814: "eval_data_ToyPet_train.zip", 15519362: "eval_data_ToyPet_test.zip"},
    ),
    "2026": (
        "ToyCar Sander",
        {19336329: "dev_ToyCar_r2.zip", 20151556: "eval_data_Sander_train.zip", 20437238: "eval_data_Sander_test.zip"},
    ),
}


def visible(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def publish_edition(server, year):
    edition = EDITIONS[year]
    for record, name in REAL_ARCHIVES[year][1].items():
        server.publish(record, {name: name.encode(), "dev_ToyCar.zip": b"superseded", "dev_ToyCarEmu.zip": b"other"})
    server.publish(3951620, {"eval_data_list.csv": b"fan\n"})
    for folder in ("data", "domain", "attributes"):
        for group in edition.groups("eval"):
            path = f"ground_truth_{folder}/ground_truth_{group_stem(edition, group)}.csv"
            rows = "".join(f"{name},0\n" for name in evaluation_clip_names(edition, group))
            server.files[f"/{edition.evaluator}/{edition.evaluator_commit}/{path}"] = rows.encode()


@pytest.fixture
def download_fan(server, tmp_path, notes):
    server.publish(6355122, {"dev_fan.zip": FAN})
    return lambda: download_edition(EDITIONS["2022"], ["fan"], tmp_path, tmp_path / "truth", notes, parts=["dev"])


@pytest.mark.parametrize(
    ("year", "truth"),
    [
        ("2020", ["eval_data_list.csv"]),
        ("2021", ["ground_truth_data"]),
        ("2022", ["ground_truth_data", "ground_truth_domain"]),
        *[
            (year, ["ground_truth_attributes", "ground_truth_data", "ground_truth_domain"])
            for year in list(EDITIONS)[3:]
        ],
    ],
)
def test_each_edition_fetches_its_real_archives_and_trusted_ground_truth_once(server, tmp_path, year, truth):
    publish_edition(server, year)
    machines, archives = REAL_ARCHIVES[year]
    for _ in range(2):
        server.requests.clear()
        download_edition(EDITIONS[year], machines.split(), tmp_path / "zips", tmp_path / "truth", SILENT)
        assert visible(tmp_path / "zips") == sorted(archives.values())
        assert visible(tmp_path / "truth") == truth
    assert server.requests == []


def test_a_release_newer_than_the_table_knows_is_taken(server, download_fan, tmp_path):
    server.publish(6355122, {"dev_fan.zip": b"old", "dev_fan_r2.zip": FAN})
    download_fan()
    assert visible(tmp_path) == ["dev_fan_r2.zip"]


def test_a_broken_transfer_resumes_where_it_stopped(server, download_fan, tmp_path):
    server.faults["dev_fan.zip"] = ["hang-up"]
    download_fan()
    assert server.ranges("dev_fan.zip") == [None, f"bytes={len(FAN) // 2}-"]
    assert (tmp_path / "dev_fan.zip").read_bytes() == FAN


def test_a_server_that_answers_a_range_with_the_whole_file_gives_the_right_bytes(server, download_fan, tmp_path, notes):
    server.faults["dev_fan.zip"] = ["hang-up", "ignore-range"]
    download_fan()
    assert (tmp_path / "dev_fan.zip").read_bytes() == FAN
    assert len(server.ranges("dev_fan.zip")) == 2


@pytest.mark.parametrize("name", ["6355122", "dev_fan.zip"])
def test_throttling_is_waited_out_for_as_long_as_the_server_asks(server, download_fan, tmp_path, notes, name):
    server.faults[name] = ["throttle", "throttle"]
    download_fan()
    assert server.pauses == [17, 17]
    assert "429. Trying again in 17 s" in notes.text
    assert (tmp_path / "dev_fan.zip").read_bytes() == FAN


def test_a_failed_download_has_no_final_name_and_the_next_command_resumes_it(server, download_fan, tmp_path):
    server.faults["dev_fan.zip"] = ["hang-up", *["fail"] * 7]
    with pytest.raises(UserError, match=r"dev_fan\.zip.*503"):
        download_fan()
    assert visible(tmp_path) == []
    server.requests.clear()
    download_fan()
    assert server.ranges("dev_fan.zip") == [f"bytes={len(FAN) // 2}-"]
    assert sorted(path.name for path in tmp_path.glob("*fan*")) == [".dev_fan.zip.verified", "dev_fan.zip"]


def test_a_transfer_that_never_gets_further_is_given_up(server, download_fan):
    server.faults["dev_fan.zip"] = ["hang-up ignore-range"] * 50
    with pytest.raises(UserError, match="keeps breaking off"):
        download_fan()


def test_a_wrong_checksum_is_fetched_once_more_and_then_refused(server, download_fan, tmp_path):
    server.faults["dev_fan.zip"] = ["corrupt"] * 3
    with pytest.raises(UserError, match="MD5"):
        download_fan()
    assert list(tmp_path.glob("*fan*")) == []
    download_fan()
    assert (tmp_path / "dev_fan.zip").read_bytes() == FAN


def test_a_copy_made_by_hand_is_kept_if_right_and_replaced_if_not(server, download_fan, tmp_path):
    (tmp_path / "dev_fan.zip").write_bytes(FAN)
    download_fan()
    assert server.ranges("dev_fan.zip") == []
    (tmp_path / "dev_fan.zip").write_bytes(FAN[:100])
    download_fan()
    assert (tmp_path / "dev_fan.zip").read_bytes() == FAN


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (b"<html>Sign in</html>", "did not answer with a Zenodo record"),
        (b" " * (9 * 2**20), "limit of 8 MiB"),
        (b'{"files": []}', r"has no dev_fan\.zip"),
        (json.dumps({"files": [{"key": "dev_fan.zip", "size": 2**60, "checksum": "md5:0"}]}).encode(), "GB free"),
        (None, "404"),
    ],
    ids=["login page", "endless", "no such file", "no space", "no such record"],
)
def test_an_unusable_record_is_named_with_its_cause(server, download_fan, answer, message):
    server.files["/api/records/6355122"] = answer
    with pytest.raises(UserError, match=message):
        download_fan()


def test_an_unreachable_server_is_one_clear_error(server, download_fan):
    server.shutdown()
    server.server_close()
    with pytest.raises(UserError, match="no connection"):
        download_fan()


@pytest.mark.parametrize("answer", [None, b"<html>Sign in</html>"])
def test_failing_ground_truth_keeps_the_audio_and_leaves_no_labels(server, tmp_path, notes, answer):
    publish_edition(server, "2022")
    server.files[next(path for path in server.files if "ground_truth_domain" in path)] = answer
    download_edition(EDITIONS["2022"], ["fan"], tmp_path / "zips", tmp_path / "truth", notes)
    assert len(visible(tmp_path / "zips")) == 3
    assert not (tmp_path / "truth").exists()
    assert "the ground truth is not" in notes.text


def test_a_mistyped_machine_is_refused_before_any_request(server, tmp_path):
    with pytest.raises(UserError, match="Did you mean 'valve'"):
        download_edition(EDITIONS["2022"], ["vlave"], tmp_path, tmp_path, SILENT)
    assert server.requests == []
