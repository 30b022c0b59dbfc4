"""Embeddings in and out."""

import itertools
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from dcase_asd import (
    UserError,
    embed,
    embeddings,
    evaluate,
    held_out_frame,
    leaderboard_frame,
    predict,
    prepare,
    run,
    score_frame,
)
from tests.helpers import modification_times, own_recordings, scores_of

SPECTRAL_SCORER = "extends: spectral-knn\nname: back\nfeatures: {kind: embeddings}"


@pytest.mark.parametrize("year", [2020, 2021, 2023, "pump"])
def test_an_exported_tree_gives_its_recipes_scores_in_place_of_the_audio_or_beside_it(tiny_data, year):
    data = own_recordings() if year == "pump" else tiny_data(year)
    original = run("spectral-knn", year, data).run
    assert len(embed("spectral-knn", output="tree")) == len(original.dataset.clips)
    beside = run("spectral-knn", settings=["features.folder=tree"]).run
    Path("back.yaml").write_text(SPECTRAL_SCORER)
    instead = run("back.yaml", year, "tree", workspace="other").run
    assert scores_of(beside) == scores_of(instead) == scores_of(original)
    assert (beside.name, instead.dataset.synthetic) == ("spectral-knn+folder=tree", year != "pump")
    clip = instead.dataset.test_clips("dev").popitem()[1][0]
    assert (
        predict(instead.dataset.file(clip), workspace="other")[0].score == scores_of(original)[clip.machine, clip.name]
    )


def test_any_recipe_has_embeddings(tiny_data):
    Path("both.yaml").write_text("members: [twfr-gmm, dense-ae]")
    data = tiny_data(2023, training_clips=30)
    original = run("dense-ae", 2023, data, epochs=1, settings=["scorer.kind=knn"]).run
    run("dense-ae", epochs=1)
    embed("dense-ae", epochs=1, output="tree")
    Path("back.yaml").write_text("features: {kind: embeddings, folder: tree}\nscorer: {kind: knn}")
    assert scores_of(run("back.yaml").run) == pytest.approx(scores_of(original), rel=1e-2, abs=1e-7)
    run("both.yaml", epochs=1)
    clips, values = embeddings("both.yaml", machines=["fan"])
    assert (values.shape, set(clips["machine"]), len(clips)) == ((34, 1, 3 * 128 + 128), {"fan"}, 34)


@pytest.fixture
def tree(tiny_data):
    """Random embeddings beside 2020's audio, whose training and test clips share names. Faults are far away."""
    dataset, random = prepare(2020, tiny_data(2020, test_clips=8)), np.random.default_rng(0)
    for clip in dataset.clips:
        path = Path("tree", clip.machine, clip.split, clip.name).with_suffix(".npy")
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, random.standard_normal((3, 20)) + 3 * bool(clip.anomalous))
    return Path("tree")


def test_several_sets_share_a_workspace_and_are_tracked_by_content(tree):
    for file in shutil.copytree(tree, Path("flat")).rglob("*.npy"):
        np.save(file, np.load(file).ravel().astype(np.float16))
    first, _ = (run("embedding-knn", settings=[f"features.folder={name}"]).run for name in ("tree", "flat"))
    assert [system.auc for system in evaluate().systems] == [1, 1]
    before, old = modification_times(first.folder / "models"), scores_of(first)
    np.save(tree / "fan/test/normal_id_00_00000000.npy", np.full((3, 20), 9.0))
    assert [system.partial for system in evaluate().systems] == [False, True]
    new = scores_of(run("embedding-knn", settings=["features.folder=tree"]).run)
    assert [key for key in old if old[key] != new[key]] == [("fan", "normal_id_00_00000000.wav")]
    assert modification_times(first.folder / "models") == before


class _Payload:
    def __reduce__(self):
        return Path("ran").touch, ()


@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: np.save(path, np.ones((3, 21))), r"shaped \(3, 21\), where the others are \(3, 20\)"),
        (lambda path: np.save(path, np.ones((1, 3, 20))), "expected numbers"),
        (lambda path: np.save(path, np.full((3, 20), np.inf)), "NaN, infinite"),
        (lambda path: np.save(path, np.array([_Payload()])), "Pickled"),
        (lambda path: path.write_bytes(pickle.dumps(_Payload())), "Pickled"),
        (lambda path: path.write_bytes(path.read_bytes()[:200]), "not a whole"),
    ],
)
def test_an_unusable_embedding_is_refused_by_name(tree, spoil, cause, beside):
    spoil(tree / "fan/test/normal_id_02_00000000.npy")
    with pytest.raises(UserError, match=rf"fan/test/normal_id_02_00000000\.npy: .*{cause}"):
        run("embedding-knn", 2020, None if beside else tree, settings=["features.folder=tree"] if beside else [])
    assert not Path("ran").exists()


def test_a_missing_embedding_is_not_replaced_by_a_training_clips_of_that_name(tree):
    (tree / "fan/test/normal_id_00_00000000.npy").unlink()
    with pytest.raises(UserError, match=r"fan/test/normal_id_00_00000000\.npy is missing"):
        run("embedding-knn", settings=["features.folder=tree"])
    assert run("embedding-knn", machines=["slider"], settings=["features.folder=tree"]).leaderboard


def test_a_recipe_says_when_it_gets_the_wrong_kind_of_file(tree):
    with pytest.raises(UserError, match=r"is audio.*features\.folder"):
        run("embedding-knn")
    with pytest.raises(UserError, match="features need audio"):
        run("spectral-knn", 2020, tree)
    with pytest.raises(UserError, match="embed did not write"):
        embed("embedding-knn", output=tree)


def test_frames_describe_each_clip(tiny_data):
    outcome = run("spectral-knn", 2023, tiny_data(2023))
    scores, held_out = score_frame(), held_out_frame(machines=["fan"])
    assert scores.set_index(["machine", "name"])["score"].to_dict() == scores_of(outcome.run)
    assert scores["decision"].sum() == sum(one.flagged for one in outcome.decisions)
    assert held_out.groupby(["domain", "attributes"]).size().to_dict() == {
        ("source", "speed_source"): 5,
        ("target", "speed_target"): 3,
    }
    assert leaderboard_frame(outcome.leaderboard)["auc"].tolist() == [outcome.leaderboard.systems[0].auc]


def save_tree(folder, make, clips=30):
    """One's own recordings as embeddings. `make` gets a generator and whether the clip is faulty."""
    random = np.random.default_rng(0)
    for role, count in (("train", clips), ("test/normal", 15), ("test/faulty", 15)):
        Path(folder, role).mkdir(parents=True)
        for number in range(count):
            np.save(Path(folder, role, f"{number}.npy"), np.float32(make(random, "faulty" in role)))
    return folder


PATTERN = np.random.default_rng(1).normal(0, 1, 32)


@pytest.mark.parametrize("frames", [lambda _: 20, lambda random: random.integers(10, 30)], ids=["fixed", "varying"])
def test_frames_are_not_read_as_bands_and_can_be_pooled(frames):
    save_tree("tree", lambda random, faulty: PATTERN + 0.5 * faulty + random.normal(0, 1, (frames(random), 32)))
    with pytest.raises(UserError, match=r"features\.pooling=mean"):
        run("embedding-knn", "pump", "tree")
    done = run("embedding-knn", settings=["features.pooling=mean"])
    assert done.leaderboard.systems[0].auc > 0.95
    assert predict("tree/test/faulty/0.npy")[0].score == scores_of(done.run)["pump", "test/faulty/0.wav"]


def test_time_in_the_columns_is_named_and_bands_are_said_to_be_bands(cli):
    save_tree("tree", lambda random, _: PATTERN[:, None] + random.normal(0, 1, (32, 20)))
    assert (
        "their columns look like moments"
        in cli("run", "--recipe", "embedding-knn", "--name", "a", "--data", "tree").err
    )
    assert run("embedding-knn", settings=["features.pooling=none"]).decisions
    save_tree("bands", lambda random, _: PATTERN.reshape(8, 4) + random.normal(0, 1, (8, 4)))
    assert "8 rows are read as bands" in cli("run", "--recipe", "embedding-knn", "--name", "b", "--data", "bands").out


@pytest.mark.parametrize("scorer", ["tiled-knn", "knn", "gmm"])
def test_the_unit_of_embeddings_does_not_matter(scorer):
    aucs = []
    for number, unit in enumerate((1, 1e-8, 1e-20)):
        tree = save_tree(
            f"t{number}", lambda r, faulty, unit=unit: unit * (PATTERN + r.normal(0, 1 + 0.2 * faulty, 32))
        )
        aucs.append(run("embedding-knn", tree, tree, settings=[f"scorer.kind={scorer}"]).leaderboard.systems[0].auc)
    assert aucs == pytest.approx([aucs[0]] * 3, abs=0.005)


@pytest.mark.parametrize(
    "copy", [lambda one: one * (1 + 2e-7), lambda one: 2 * one, np.float16], ids=["rounded", "gain", "half"]
)
def test_copies_of_embeddings_do_not_lower_the_threshold(copy):
    save_tree("tree", lambda random, _: PATTERN + random.normal(0, 1, 32), clips=6)
    alone = run("embedding-knn", "pump", "tree", settings=["scorer.kind=knn"]).decisions[0].threshold
    for file in list(Path("tree/train").iterdir()):
        np.save(file.with_stem(f"copy of {file.stem}"), copy(np.load(file)))
    assert run("embedding-knn", settings=["scorer.kind=knn"]).decisions[0].threshold == alone


def test_a_copy_in_another_section_does_not_vouch_for_a_held_out_clip(tiny_data):
    data = tiny_data(2020, machines=["fan"])
    for clip in data.glob("*/fan/train/*id_00*"):
        for other in ("02", "04", "06"):
            shutil.copy(clip, clip.with_name(clip.name.replace("id_00", f"id_{other}")))
    run("spectral-knn", 2020, data, settings=["model_per=machine", "scorer.density=none"])
    assert held_out_frame()["score"].min() > 1


@pytest.mark.parametrize("suffix", [".npz", ".pt", ".csv"])
def test_embeddings_in_other_formats_are_named(tree, suffix):
    for file in list(tree.rglob("*.npy")):
        file.rename(file.with_suffix(suffix))
    for how in ({"settings": ["features.folder=tree"]}, {"year": 2020, "data": tree}, {"year": "own", "data": tree}):
        with pytest.raises(UserError, match=rf"id_00_00000001\{suffix}.*one \.npy file for each clip"):
            run("embedding-knn", **how)


@pytest.mark.parametrize("moment", [0, 30, 55, 70])
def test_an_interrupted_embed_leaves_the_old_tree_or_one_that_is_refused(tiny_data, monkeypatch, moment):
    prepare(2023, tiny_data(2023, training_clips=16))
    embed("spectral-knn", output="tree")
    old, calls = {path: path.read_bytes() for path in Path("tree").rglob("*.npy")}, itertools.count()
    run("spectral-knn", settings=["features.normalise=true"])

    def failing(method):
        return lambda *given: method(*given) if next(calls) != moment else sys.exit("stopped")

    with monkeypatch.context() as patch:
        for name in ("write_bytes", "replace"):
            patch.setattr(Path, name, failing(getattr(Path, name)))
        with pytest.raises(SystemExit, match="stopped"):
            embed("spectral-knn+normalise=true", output="tree")
    if old != {path: path.read_bytes() for path in Path("tree").rglob("*.npy")}:
        for how in ({"settings": ["features.folder=tree"]}, {"year": 2023, "data": "tree/dev_data", "workspace": "w"}):
            with pytest.raises(UserError, match="embed was stopped"):
                run("embedding-knn", **how)
    assert len(embed("spectral-knn+normalise=true", output="tree")) == len(old)
    assert run("embedding-knn", settings=["features.folder=tree"]).leaderboard


def test_embed_keeps_a_file_that_the_user_replaced_and_removes_its_own_leftovers(tiny_data):
    prepare(2023, data := tiny_data(2023))
    first, *_ = embed("spectral-knn", output="tree")
    np.save(first, np.ones(3))
    with pytest.raises(UserError, match=f"changed since: {first}"):
        embed("spectral-knn", output="tree")
    assert np.load(first).tolist() == [1, 1, 1]
    first.unlink()
    max(data.glob("*/fan/test/*")).unlink()
    assert set(embed("spectral-knn", output="tree")) == set(Path("tree").rglob("*.npy"))
