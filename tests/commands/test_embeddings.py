"""Embeddings in and out."""

import pickle
import shutil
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
