"""The fusion recipes, whose network counts only as far as it has learned."""

from pathlib import Path

import numpy as np
import pytest

from dcase_asd import run
from dcase_asd.detection.scorers.base import Bank
from dcase_asd.detection.scorers.neighbours import NearestNeighbour
from dcase_asd.features.sound_views import RANGES, SoundViews
from tests.helpers import scores_of, write_audio

QUICK = ["members.1.seeds=[0]", "members.1.weight=1", "members.1.recipe.network.hidden=[32]"]


def embeddings(machines, clips, size=(6, 4)):
    """Each ID has its own level in the first row. A fault is a change there, which the other rows' noise hides."""
    random = np.random.default_rng(0)
    for machine in machines:
        for number in (0, 2, 4, 6) if len(machines) > 1 else (0,):
            own = random.normal(0, 1, size[1])
            for folder, label, count in (("train", "normal", clips), ("test", "normal", 10), ("test", "anomaly", 10)):
                for clip in range(count):
                    values = random.normal(0, 1, size)
                    values[0] = own + 0.1 * values[0] + (label == "anomaly") * random.normal(0, 0.4, size[1])
                    path = Path(f"data/dev_data/{machine}/{folder}/{label}_id_{number:02d}_{clip:08d}.npy")
                    path.parent.mkdir(parents=True, exist_ok=True)
                    np.save(path, values.astype(np.float32))
    return "data"


def weights(done):
    return {tuple(scale.weight for scale in one.scales) for model in done.models().values() for one in model.scales}


def test_a_trained_network_counts_and_helps_and_an_untrained_one_does_not_count():
    alone = run("embedding-knn", 2020, embeddings(["fan", "pump"], 100))
    trained = run("embedding-fusion", settings=[*QUICK, "training.batch_size=32", "training.epochs=10"])
    untrained = run("embedding-fusion", settings=[*QUICK, "training.learning_rate=1e-20", "training.epochs=1"])
    ((_, earned),), ((_, unearned),) = weights(trained.run), weights(untrained.run)
    assert earned > 0.7
    assert unearned < 0.05
    auc = {system.name: system.auc for system in untrained.leaderboard.systems}
    assert auc[trained.run.system.name] > auc[alone.run.system.name] + 0.01


@pytest.mark.parametrize(("machines", "clips"), [(["fan"], 100), (["fan", "pump"], 20)])
def test_with_one_class_or_few_clips_it_is_the_nearest_neighbour(machines, clips):
    alone = scores_of(run("embedding-knn", 2020, embeddings(machines, clips)).run)
    fused = run("embedding-fusion").run
    assert weights(fused) == {(1,)}
    names = [name for name in alone if name[0] == "fan" and "id_00" in name[1]]
    assert np.corrcoef([alone[name] for name in names], list(map(scores_of(fused).get, names)))[0, 1] > 0.999999


def test_an_embedding_with_more_values_than_components_is_learned_from():
    done = run("embedding-fusion", 2020, embeddings(["fan", "pump"], 100, (2, 400)), settings=QUICK).run
    assert min(earned for _, earned in weights(done)) > 0.3


def test_the_density_of_each_domain_puts_both_on_one_scale():
    random = np.random.default_rng(0)
    source, target = random.normal(0, 1, (600, 1, 8)), random.normal(20, 1, (110, 1, 8))
    bank = Bank(np.concatenate([source[:500], target[:10]]), np.arange(510) >= 500, {}, 0)
    ratios = []
    for density in ("none", "domain"):
        scorer = NearestNeighbour(distance="euclidean", density=density)
        state = scorer.fit(bank)
        ratios.append(scorer.score(state, target[10:]).mean() / scorer.score(state, source[500:]).mean())
    assert ratios[0] > 1.5
    assert ratios[1] == pytest.approx(1, abs=0.2)


def test_the_network_of_spectral_fusion_learns_from_the_modulation_of_audio():
    """The IDs differ in nothing but how fast their noise pulses, and a fault pulses as the next ID does."""
    random, time = np.random.default_rng(0), np.arange(16000) / 16000
    for number, (own, other) in enumerate([(4, 13), (13, 40), (40, 4)]):
        for kind, hertz, count in (("normal", own, 116), ("abnormal", other, 10)):
            for clip in range(count):
                pulses = 1 + 0.5 * np.sin(2 * np.pi * (hertz * time + random.random()))
                write_audio(f"plant/fan/id_0{number}/{kind}/{clip:03d}.wav", random.normal(0, 0.05, 16000) * pulses)
    trained = run("spectral-fusion", "plant", "plant").run
    (model,) = {id(one): one for one in trained.models().values()}.values()
    networks = [one for one in model.members if one.history]
    assert [one.history[-1].validation_loss < np.log(3) / 2 for one in networks] == [True, True]
    assert all(scale.weight > 0.1 for section in model.scales for scale in section.scales)
    recipe = networks[0].recipe | {"name": "alone"}
    first, stop = recipe["network"]["rows"]
    assert SoundViews.views[first // RANGES : stop // RANGES] == ("modulation",)
    alone = next(one for one in run(recipe, "plant").leaderboard.systems if one.name == "alone")
    assert alone.auc > 0.95
