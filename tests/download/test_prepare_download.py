import shutil
from pathlib import Path

from dcase_asd.challenge.editions import EDITIONS
from dcase_asd.data.synthetic import generate
from dcase_asd.workspace.store import Workspace


def test_downloaded_archives_land_in_the_right_part_and_split(server, cli, tmp_path):
    audio = generate(
        tmp_path / "audio", 2026, machines=["ToyCar", "Sander"], training_clips=6, test_clips=4, seconds=0.2
    )
    archives = {
        "dev_ToyCar_r2": ("dev_data", "ToyCar"),
        "eval_data_Sander_train": ("eval_data", "Sander/train"),
        "eval_data_Sander_test": ("eval_data", "Sander/test"),
    }
    for record, (name, (root, folder)) in zip(EDITIONS["2026"].records, archives.items(), strict=True):
        zipped = Path(shutil.make_archive(name, "zip", audio / root, folder))
        server.publish(record.id, {zipped.name: zipped.read_bytes()})
    result = cli("prepare", "--year", 2026, "--download", "--machine", "ToyCar", "--machine", "Sander")
    assert result.code == 0, result.err
    assert "the ground truth is not" in result.err
    clips = Workspace().dataset().clips
    assert len(clips) == 20
    assert {(clip.machine, clip.part, clip.split) for clip in clips} == {
        (machine, part, split)
        for machine, part in (("ToyCar", "dev"), ("Sander", "eval"))
        for split in ("train", "test")
    }
