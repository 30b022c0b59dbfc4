"""Attribute files, a user's table of labels, and supplemental clips."""

from pathlib import Path

import pytest

from dcase_asd import UserError, evaluate, prepare, recipes, run, sweep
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
        "speed,file\n" + "".join(f"{label},{name}\n" for name, label in ROWS),
        ",file,speed\n" + "".join(f"{number},{name},{label}\n" for number, (name, label) in enumerate(ROWS)),
    ],
    ids=["plain", "spreadsheet", "paths", "label first", "pandas"],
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


@pytest.mark.parametrize("order", ["{name},vel,05{more}", "vel,05,{name}{more}"])
def test_an_attribute_file_counts_where_the_names_have_no_attributes(tiny_data, order):
    data = tiny_data(2024)
    for machine in ("fan", "slider"):
        clips = sorted(data.glob(f"dev_data/{machine}/train/*"))
        if machine == "fan":
            clips = [clip.rename(str(clip).partition("_speed")[0] + "_noAttribute.wav") for clip in clips]
        rows = [
            order.format(name=f"{machine}/train/{clip.name}", more=",mic,2" if number else "")
            for number, clip in enumerate(clips)
        ]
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


def test_different_rows_are_different_classes():
    Path("labels.csv").write_text("hum 0.wav,1,\nhum 1.wav,,1\nhum 2.wav,a_b,c\nhum 3.wav,a,b_c\nhum 4.wav,1,")
    found = labels(prepare("pump", own_recordings(), labels="labels.csv"))
    assert (len(set(found.values())), found["hum 0.wav"]) == (4, found["hum 4.wav"])


def classes(done):
    return [name.attributes for model in done.models().values() for name in model.classes]


def test_labels_belong_to_a_system():
    Path("speed.csv").write_text("".join(f"{name},{label}\n" for name, label in ROWS))
    Path("load, new.csv").write_text("".join(f"{name},{number % 3}\n" for number, (name, _) in enumerate(ROWS)))
    first = run("lenet-mixup", "pump", own_recordings(), labels="speed.csv", settings=CLASSIFIER).run
    assert run("lenet-mixup", "pump", "recordings", settings=CLASSIFIER).run.folder == first.folder
    second = run("lenet-mixup", labels="load, new.csv", settings=CLASSIFIER).run
    assert (classes(first), classes(second)) == (["fast", "slow"], ["0", "1", "2"])
    assert "+labels=speed" in first.name
    assert not sweep(["lenet-mixup"], labels=["speed.csv", "load, new.csv"], settings=CLASSIFIER).failures
    Path("again.yaml").write_text(recipes(second.name))
    assert scores_of(run("again.yaml", "pump", "recordings", workspace="fresh").run) == scores_of(second)
    Path("load, new.csv").unlink()
    assert classes(run(second.name, seed=1).run) == ["0", "1", "2"]
    assert {system.name for system in evaluate().systems if not system.partial} == {first.name, second.name}


def test_what_was_said_of_the_data_holds_when_it_is_given_again():
    folder = own_recordings(seconds=2)
    elsewhere = write_audio("elsewhere/a.wav", tone(900, 2)).parent
    first = prepare("pump", folder, segment=1, ignore=folder / "hum 0.wav", test=elsewhere)
    done = run({"name": "mine", "extends": "spectral-knn"}, "pump", folder).run
    assert (done.dataset.clips, "--segment 1" in recipes("mine")) == (first.clips, True)
    assert len(prepare("pump", folder, segment=0, train=folder).clips) == 18
