"""Attribute files, a user's table of labels, and supplemental clips."""

from pathlib import Path

import pytest

from dcase_asd import UserError, prepare, run
from tests.helpers import modification_times, own_recordings, scores_of, tone, write_audio

ROWS = [(f"hum {number}.wav", "slow" if number < 6 else "fast") for number in range(12)]
CLASSIFIER = ["network.classes=attributes", "scorer.kind=knn", "features.bands=16", "training.epochs=1"]


def labels(dataset):
    return {clip.name: clip.label for clip in dataset.clips if clip.label}


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"{name},{label}\n" for name, label in ROWS),
        "\ufeffSpeeds of the pump\r\nfile;speed\r\n" + "".join(f"{name.upper()};{label};\r\n" for name, label in ROWS),
        "".join(f"C:\\recordings\\{name[:-4]}\t {label}\n" for name, label in ROWS) + "test/faulty/0.wav\tfast\n",
    ],
    ids=["plain", "spreadsheet", "paths"],
)
def test_a_table_as_people_save_it_gives_the_same_labels(text):
    Path("labels.csv").write_bytes(text.encode())
    assert labels(prepare("pump", own_recordings(), labels="labels.csv")) == dict(ROWS)


@pytest.mark.parametrize(
    ("row", "cause"),
    [("hum 77.wav,slow", "no clip 'hum 77.wav'"), ("hum 1.wav,fast", "two different"), ("hum 2", "no label")],
)
def test_a_faulty_row_is_named(row, cause):
    Path("labels.csv").write_text(f"hum 1.wav,slow\n{row}")
    with pytest.raises(UserError, match=f"(?s)labels.csv.*line 2: .*{cause}"):
        prepare("pump", own_recordings(), labels="labels.csv")


def test_labels_become_classes_and_new_ones_train_again_only_what_uses_them():
    table = Path("labels.csv")
    table.write_text("".join(f"{name},{label}\n" for name, label in ROWS))
    unaffected = run("spectral-knn", "pump", own_recordings(), labels=table).run
    before = modification_times(unaffected.folder)
    for expected in (["fast", "slow"], ["fast", "idle", "slow"]):
        (model,) = run("lenet-mixup", settings=CLASSIFIER).run.models().values()
        assert [name.attributes for name in model.classes] == expected
        table.write_text(table.read_text().replace("hum 0.wav,slow", "hum 0.wav,idle"))
    assert modification_times(run("spectral-knn").run.folder) == before


def test_an_attribute_file_counts_where_the_names_have_no_attributes(tiny_data):
    data = tiny_data(2024)
    for machine in ("fan", "slider"):
        clips = sorted(data.glob(f"dev_data/{machine}/train/*"))
        if machine == "fan":
            clips = [clip.rename(str(clip).partition("_speed")[0] + "_noAttribute.wav") for clip in clips]
        rows = [f"{machine}/train/{clip.name},vel,05{',mic,2' if number else ''}" for number, clip in enumerate(clips)]
        (data / "dev_data" / machine / "attributes_00.csv").write_text("\n".join(["file_name,d1p,d1v", *rows]))
    found = prepare(2024, data)
    assert {(clip.machine, clip.label) for clip in found.clips if clip.label} == {
        ("fan", "vel_05"),
        ("fan", "vel_05_mic_2"),
    }


def test_clean_supplemental_sound_is_trained_on_only_when_asked_and_never_held_out(tiny_data):
    data = tiny_data(2025, machines=["fan"])
    plain = scores_of(run("spectral-knn", 2025, data).run)
    for number, name in enumerate(
        ["section_00_machine_0001_", "section_00_machine_source_0000_a", "section_00_noise_0"]
    ):
        write_audio(data / f"dev_data/fan/supplemental/{name}.wav", tone(300, seed=number))
    assert scores_of(run("spectral-knn").run) == plain
    (model,) = run("spectral-knn", settings=["supplemental=true"]).run.models().values()
    assert (len(model.clips), len(model.held_out)) == (10, 8)
