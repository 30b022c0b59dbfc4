"""Results are kept for each clip, and each stage is computed once."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from dcase_asd import UserError, cache, predict, run, threshold
from dcase_asd.detection.recipe import loading
from dcase_asd.features import extraction
from dcase_asd.features.log_mel import LogMel
from dcase_asd.networks.autoencoder import DenseAutoencoder
from dcase_asd.workspace.packs import DamagedPack, open_matrices, packs_in, write_pack
from tests.helpers import csv_bytes, modification_times, own_recordings, scores_of, tone, write_audio


@pytest.fixture
def read(monkeypatch):
    """The names of the files whose features were extracted."""
    names, read_channels = [], extraction.read_channels
    monkeypatch.setattr(
        extraction,
        "read_channels",
        lambda segment, *rest: names.append(segment.file.name) or read_channels(segment, *rest),
    )
    return names


@pytest.mark.parametrize("recipe", ["spectral-knn", "dense-ae"])
@pytest.mark.parametrize("folder", [".", "test/normal"])
def test_one_more_clip_extracts_one_clip_and_gives_a_fresh_workspaces_results(read, recipe, folder):
    run(recipe, "pump", own_recordings(), epochs=2)
    stored = modification_times("dcase-workspace/cache/features")
    write_audio(Path("recordings", folder, "added.wav"), tone(200, seed=77))
    read.clear()
    grown = csv_bytes(run(recipe, epochs=2).run.folder)
    assert set(read) == {"added.wav"}
    assert stored.items() < modification_times("dcase-workspace/cache/features").items()
    assert grown == csv_bytes(run(recipe, "pump", "recordings", epochs=2, workspace="fresh").run.folder)


def test_a_network_embeds_each_clip_once(monkeypatch):
    run("dense-ae", "pump", own_recordings(), epochs=1, settings=["scorer.kind=knn"])
    monkeypatch.setattr(DenseAutoencoder, "embed", None)
    assert len(scores_of(run("dense-ae", epochs=1, settings=["scorer.kind=gmm"]).run)) == 6


@pytest.mark.parametrize("recipe", ["dense-ae", "spectral-knn", "both.yaml"])
def test_a_new_quantile_needs_neither_audio_nor_cache_and_equals_a_fresh_run(tiny_data, recipe):
    Path("both.yaml").write_text("members: [twfr-gmm, dense-ae]")
    data, settings = tiny_data(2023, training_clips=40), ["training.epochs=1", "threshold.quantile=0.6"]
    fresh = run(recipe, 2023, data, settings=settings, workspace="fresh").run
    run(recipe, 2023, data, epochs=1)
    shutil.rmtree(data)
    shutil.rmtree("dcase-workspace/cache")
    derived, _ = threshold(recipe, settings=settings)
    assert (csv_bytes(derived.folder), derived.models()) == (csv_bytes(fresh.folder), fresh.models())


def test_a_run_reads_its_recipe_once(tiny_data, monkeypatch):
    parsed, parse = [], loading.parse_recipe
    monkeypatch.setattr(loading, "parse_recipe", lambda *given: parsed.append(1) or parse(*given))
    monkeypatch.setattr("dcase_asd.workspace.definitions.parse_recipe", None)
    run("spectral-knn", 2021, tiny_data())
    assert len(parsed) == 1


def test_a_new_version_of_a_component_reuses_nothing_and_refuses_old_models(read, monkeypatch):
    old = run("dense-ae", "pump", own_recordings(), epochs=1).run
    monkeypatch.setattr(LogMel, "code_version", 2)
    with pytest.raises(UserError, match="features 'log-mel' has changed since this model was trained"):
        predict("recordings/test", model=old.folder / "models")
    read.clear()
    assert (run("dense-ae", epochs=1).run.system.name, len(read)) == ("dense-ae+epochs=1.v2", 18)


def test_matrices_from_several_packs_come_back_in_the_order_asked_for(tmp_path):
    random = np.random.default_rng(0)
    matrices = {str(number): random.random((2 + number, 3), np.float32) for number in range(6)}
    for keys in (["4", "0", "2"], ["1"], ["5", "3", "0"]):
        write_pack(tmp_path, keys, (matrices[key] for key in keys))
    keys = ["3", "0", "1", "3", "2"]
    opened = open_matrices(packs_in(tmp_path), keys)
    np.testing.assert_equal([opened[row] for row in range(5)], [matrices[key] for key in keys])
    frames = opened.frames_at(np.arange(5), np.array([[1, 0]] * 5))
    np.testing.assert_equal(frames, [matrices[key][[1, 0]] for key in keys])


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files and a limit on writable memory")
def test_a_cache_larger_than_memory_opens(tmp_path):
    rows = 2**34  # 64 GiB of zeros, which take no room on the disk
    index = json.dumps(["float32", 1, ["large", "small"], [rows - 8, 8]]).encode()
    with (tmp_path / "large.pack").open("wb") as stream:
        stream.seek(4 * rows)
        stream.write(index + len(index).to_bytes(8))
    code = (
        "import pathlib, resource; from dcase_asd.workspace.packs import *; "
        "resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32)); "
        "print(open_matrices(packs_in(pathlib.Path()), ['small'])[0].sum())"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "0.0\n"
    (tmp_path / "large.pack").unlink()


def test_the_cache_can_be_seen_and_freed_and_results_stay(cli):
    done = run("dense-ae", "pump", own_recordings(), epochs=1).run
    listed = cli("cache").out
    assert all(word in listed for word in ("features", "log-mel", "embeddings", "networks", "dense-autoencoder"))
    extra = write_audio("recordings/test/normal/extra.wav", tone(200, seed=50))
    run("dense-ae", epochs=1)
    extra.unlink()
    expected = csv_bytes(run("dense-ae", epochs=1).run.folder)
    assert [entry.clips for entry in cache().entries if entry.description == "log-mel"] == [19]
    assert [entry.clips for entry in cache(free=["unused"]).entries if entry.description == "log-mel"] == [18]
    assert {entry.kind for entry in cache(free=["features"]).entries} == {"embeddings", "networks"}
    assert "Did you mean 'networks'" in cli("cache", "--free", "network").err
    assert "The cache is empty" in cli("cache", "--free", "all").out
    assert csv_bytes(run("dense-ae", epochs=1).run.folder) == expected == csv_bytes(done.folder)


@pytest.mark.parametrize("damage", [bytes(64), np.float32([1.5]).tobytes()], ids=["zeros", "one value"])
@pytest.mark.parametrize("pattern", ["features/*/*.pack", "embeddings/*/*.pack", "networks/*/network.safetensors"])
def test_a_damaged_cache_is_noticed_and_computed_again(cli, pattern, damage):
    run("dense-ae", "pump", own_recordings(), epochs=1, settings=["scorer.kind=knn"])
    if pattern.startswith("features"):
        cache(free=["embeddings"])
    for path in Path("dcase-workspace/cache").glob(pattern):
        with path.open("r+b") as stream:
            stream.seek(path.stat().st_size // 8 * 4)
            stream.write(damage)
    assert "is damaged" in cli("run", "--recipe", "dense-ae", "--epochs", 1, "--set", "scorer.kind=gmm").err
    fresh = run("dense-ae", "pump", "recordings", epochs=1, settings=["scorer.kind=gmm"], workspace="fresh").run
    assert csv_bytes(Path("dcase-workspace", *fresh.folder.parts[1:])) == csv_bytes(fresh.folder)


def test_a_pack_without_checksums_serves_unless_a_block_of_it_is_zeroed(tmp_path):
    values, index = np.random.default_rng(0).random((2000, 4), np.float32), b'["float32", 4, ["a", "b"], [1000, 1000]]'
    values[1100:1400] = 0
    (tmp_path / "old.pack").write_bytes(values.tobytes() + index + len(index).to_bytes(8))
    np.testing.assert_equal(open_matrices(packs_in(tmp_path), ["a"])[0], values[:1000])
    with pytest.raises(DamagedPack):
        open_matrices(packs_in(tmp_path), ["b"])


def test_several_kinds_are_freed_at_once_whatever_their_descriptions_hold(cli):
    run("dense-ae", "pump", own_recordings(), epochs=1)
    for about in Path("dcase-workspace/cache").rglob("about.txt"):
        about.write_bytes(b"\xff\x00")
    assert cli("cache", "--free", "featuresque").code == 1
    assert cli("cache", "--free", "features,embeddings").code == 0
    assert {entry.kind for entry in cache().entries} == {"networks"}
