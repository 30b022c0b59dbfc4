"""What every built-in recipe must do."""

import shutil
from pathlib import Path

import pytest

from dcase_asd import UserError, generate, package, predict, run, validate
from dcase_asd.challenge.editions import EDITIONS
from tests.helpers import RECIPES, own_recordings, quick_settings, scores_of, slow

CLASSIFIERS = ["lenet-mixup", "mobilenet-v2", "multibranch-adacos", "beats-lora", "eat-lora", "eat-full"]
QUICK_YEARS = ("2020", "2026")


@pytest.fixture(scope="module")
def editions(tmp_path_factory):
    """By year: a few clips of both parts, and a workspace that the recipes share."""
    made = {}
    for year, edition in EDITIONS.items():
        folder = tmp_path_factory.mktemp(year)
        machines = {list(edition.sections[part])[-1] for part in ("dev", "eval")}
        generate(folder / "audio", year, machines=machines, training_clips=6, test_clips=4, seconds=0.3)
        made[year] = folder
    return made


@pytest.mark.parametrize("year", [pytest.param(year, marks=() if year in QUICK_YEARS else slow) for year in EDITIONS])
@pytest.mark.parametrize("recipe", RECIPES)
def test_it_runs_on_every_edition_up_to_a_rehearsal_archive(editions, small_ast, recipe, year):
    folder = editions[year]
    settings = quick_settings(recipe, small_ast)
    done = run(recipe, year, folder / "audio", settings=settings, workspace=folder / "workspace").run
    for part in ("dev", "eval"):
        assert done.files(part).decisions.keys() == done.dataset.test_clips(part).keys() != set()
    archive = package([done.system.name], rehearsal=True, workspace=folder / "workspace")
    assert not validate(archive.path, year=year, rehearsal=True).errors


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_clips_score_ignores_its_name_and_the_other_test_clips(tiny_data, small_ast, recipe):
    data, settings = tiny_data(2023), quick_settings(recipe, small_ast)
    before = scores_of(run(recipe, 2023, data, settings=settings, device="cpu").run)
    kept = next((data / "dev_data/fan/test").glob("*source_test_normal*"))
    assert predict(kept, device="cpu")[0].score == before["fan", kept.name]
    for clip in data.glob("dev_data/*/test/*.wav"):
        if clip != kept:
            clip.unlink()
    renamed = kept.rename(kept.with_name("section_00_target_test_anomaly_0077_other_attribute.wav"))
    after = scores_of(run(recipe, 2023, data, settings=settings, device="cpu", workspace="afresh").run)
    assert after == {("fan", renamed.name): before["fan", kept.name]}


@pytest.mark.parametrize("recipe", RECIPES)
def test_it_takes_own_three_second_clips_or_names_a_recipe_that_does(small_ast, recipe):
    folder, settings = own_recordings(seconds=3), quick_settings(recipe, small_ast)
    if recipe in CLASSIFIERS:
        with pytest.raises(UserError, match=r"single class.*spectral-knn"):
            run(recipe, "pump", folder, settings=settings)
        assert not Path("dcase-workspace/runs").exists()
    else:
        assert len(scores_of(run(recipe, "pump", folder, settings=settings).run)) == 6


# Short clips give few steps in an epoch, so the networks get smaller batches or a higher rate.
DETECTING = {
    "lenet-mixup": ["training.epochs=6", "training.batch_size=16", "training.learning_rate=0.002", "features.bands=64"],
    "mobilenet-v2": ["training.epochs=10", "training.learning_rate=0.001", "network.frames=16", "network.hop=2"],
    "dense-ae": ["training.epochs=20", "training.batch_size=64", "training.learning_rate=0.003"],
    "protopnet": ["training.epochs=30", "features.hop=256", "training.batch_size=8"],
    "multibranch-adacos": [
        *("training.epochs=3", "training.batch_size=16"),
        *("network.frames=70016", "network.fft_sizes=[1024]"),
    ],
}
DETECTING |= {"dense-ae-mahalanobis": DETECTING["dense-ae"], "deep-svdd": DETECTING["protopnet"]}
# A small random encoder has everything to learn. Untrained, these two stay below 0.6.
_LORA = ["network.frames=16000", "network.alpha=64", "training.warmup_steps=0", "training.mixup_share=0"]
DETECTING["eat-lora"] = [*_LORA, "training.epochs=10", "training.learning_rate=0.003"]
DETECTING["eat-full"] = [
    *("network.frames=16000", "training.epochs=20", "training.batch_size=16", "training.learning_rate=0.002")
]
DETECTING["beats-lora"] = [
    *(*_LORA, "network.adapt=[fc1,fc2]", "training.epochs=20", "training.batch_size=16"),
    *("training.learning_rate=0.005", "training.schedule=cosine"),
]


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    generate(
        folder / "audio", 2020, machines=["fan", "valve"], parts=["dev"], training_clips=20, test_clips=30, seconds=1
    )
    for clip in folder.glob("audio/dev_data/*/*/*id_06*"):
        clip.unlink()
    yield folder
    shutil.rmtree(folder)


def check_that_it_detects(faults, recipe, settings):
    outcome = run(recipe, 2020, faults / "audio", settings=settings, workspace=faults / "workspace")
    # Even a random network keeps enough of its input to beat chance on these faults, so the loss must also fall.
    for model in outcome.run.models().values():
        for losses in ([epoch.training_loss for epoch in one.history] for one in model.detectors if one.history):
            before_projecting = losses[:4] if recipe == "protopnet" else losses
            assert min(before_projecting) < 0.9 * losses[0], "it learned nothing"
    (system,) = (system for system in outcome.leaderboard.systems if system.name == outcome.run.system.name)
    # With 90 clips of each kind, chance stays below 0.59 in 49 of 50 tries.
    assert system.auc > (0.6 if recipe.endswith("lora") else 0.65)


@pytest.mark.parametrize("recipe", [pytest.param(name, marks=slow if name in CLASSIFIERS else ()) for name in RECIPES])
def test_it_clearly_beats_chance_on_generated_faults(faults, small_ast, recipe):
    encoder = [one for one in quick_settings(recipe, small_ast) if ".model=" in one or ".layer=" in one]
    check_that_it_detects(faults, recipe, [*encoder, *DETECTING.get(recipe, [])])


@slow
@pytest.mark.parametrize("recipe", ["protopnet", "deep-svdd", "multibranch-adacos", "eat-full"])
def test_an_untrained_network_fails_that_check(faults, small_ast, recipe):
    settings = [one for one in DETECTING[recipe] if "epochs" not in one and "learning_rate" not in one]
    settings += [one for one in quick_settings(recipe, small_ast) if ".model=" in one]
    with pytest.raises(AssertionError, match="learned nothing"):
        check_that_it_detects(faults, recipe, [*settings, "training.learning_rate=1e-20", "training.epochs=2"])
