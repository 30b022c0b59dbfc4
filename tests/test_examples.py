"""Each example runs to an archive on a small random encoder, and does what it is there for."""

import ast
import shutil

import numpy as np
import pytest
import soundfile

import dcase_asd as asd
from tests.helpers import ROOT, slow

EXAMPLES = ROOT / "examples"
SETTINGS = {
    "near_minus_far": ["features.model={}"],
    "cross_attention": ["network.model={}", "training.epochs=1", "training.average=1"],
    "loss_and_pooling": ["network.model={}", "training.epochs=1", "network.rank=4"],
    "memmixup": ["features.model={}", "scorer.kind=memmixup"],
    "domain_quantiles": ["features.model={}", "scorer.kind=domain-quantiles"],
}


def run_example(name, data, settings):
    recipe = EXAMPLES / f"{name}.yaml" if (EXAMPLES / f"{name}.yaml").exists() else "beats-knn"
    outcome = asd.run(recipe, 2026, data, plugins=EXAMPLES / f"{name}.py", settings=settings)
    return outcome.run, next(one.auc for one in outcome.leaderboard.systems if one.name == outcome.run.system.name)


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.py")), ids=lambda file: file.stem)
def test_it_runs_to_a_rehearsal_archive_on_public_names_alone(file, tiny_data, small_encoders):
    pytest.importorskip("peft")
    imports = [node.module for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.ImportFrom)]
    assert not [module for module in imports if module.startswith("dcase_asd")]
    data = tiny_data(2026, machines=["fan", "ToyDrone"], parts=["dev", "eval"])
    run_example(file.stem, data, [one.format(small_encoders / "beats.pt") for one in SETTINGS[file.stem]])
    assert not asd.validate(asd.package(rehearsal=True).path, year=2026, rehearsal=True).errors


@pytest.fixture(scope="module")
def loud_noise(tmp_path_factory):
    """A hum, whose fault is a whistle, in louder noise of another colour in each clip. Both microphones hear it."""
    folder, time = tmp_path_factory.mktemp("loud"), np.arange(16_000) / 16_000
    asd.generate(folder, 2026, machines=["fan"], parts=["dev"], training_clips=100, test_clips=200, seconds=0.1)
    for number, file in enumerate(sorted(folder.rglob("*.wav"))):
        random = np.random.default_rng(number)
        pitches = [200, 400, 900, *[random.uniform(1000, 6000)] * ("anomaly" in file.name)]
        machine = sum(0.02 * np.sin(2 * np.pi * hertz * time) for hertz in pitches) + random.normal(0, 0.004, 16_000)
        colour = 10 ** (np.interp(np.linspace(0, 11, 8001), range(12), random.normal(0, 6, 12)) / 20)
        noise = np.fft.irfft(np.fft.rfft(random.normal(0, 0.04, 16_000)) * colour)
        far = 0.1 * machine + np.roll(noise, 5) + random.normal(0, 0.002, 16_000)
        soundfile.write(file, np.column_stack([machine + noise, far]), 16_000)
    yield folder
    shutil.rmtree(folder)


def test_near_minus_far_beats_the_near_microphone_alone(loud_noise, small_encoders):
    encoder = f"features.model={small_encoders / 'eat'}"
    both, near = (
        run_example("near_minus_far", loud_noise, [encoder, *one])[1] for one in ([], ["features.far_share=0"])
    )
    assert both > near + 0.05


@slow
def test_cross_attention_beats_the_near_microphone_alone_but_not_untrained(loud_noise, small_encoders):
    encoder, rate = f"network.model={small_encoders / 'eat'}", "training.learning_rate=0.003"
    ways = ([rate], [rate, "features.channels=[0]"], ["training.learning_rate=1e-20", "training.epochs=1"])
    both, near, untrained = (run_example("cross_attention", loud_noise, [encoder, *way])[1] for way in ways)
    assert both > near + 0.05 > untrained


@pytest.mark.parametrize(("rate", "learns"), [(0.003, True), (1e-20, False)])
def test_the_loss_and_the_pooling_learn_to_tell_machines_apart(tiny_data, small_encoders, rate, learns):
    pytest.importorskip("peft")
    data = tiny_data(2026, machines=["fan", "valveEmu"], training_clips=20)
    settings = [f"network.model={small_encoders / 'eat'}", "training.epochs=25", f"training.learning_rate={rate}"]
    (model,) = run_example("loss_and_pooling", data, [*settings, "network.classes=section"])[0].models().values()
    assert (model.history[-1].training_loss < 0.5) == learns


def scorer(name, kind):
    asd.load_plugin(EXAMPLES / f"{name}.py")
    return asd.Scorer.of_kind(kind)


def test_memmixup_is_the_distance_to_the_nearest_clip_or_mix():
    random, is_target = np.random.default_rng(0), np.arange(30) < 4
    clips, queries = random.normal(size=(30, 2, 3)), random.normal(size=(50, 2, 3))
    mixes = (0.9 * clips[is_target, None] + 0.1 * clips[~is_target]).reshape(-1, 2, 3)
    expected = np.linalg.norm(queries[:, None] - np.concatenate([clips, mixes]), axis=(2, 3)).min(axis=1)
    memmixup = scorer("memmixup", "memmixup")
    assert memmixup.score(memmixup.fit(asd.Bank(clips, is_target, {}, 0)), queries) == pytest.approx(expected)


def test_domain_quantiles_put_a_dense_and_a_sparse_domain_on_one_scale():
    random = np.random.default_rng(0)
    source, target = (np.eye(8)[axis] + random.normal(0, spread, (400, 1, 8)) for axis, spread in [(0, 0.01), (1, 0.1)])
    quantiles = scorer("domain_quantiles", "domain-quantiles")
    state = quantiles.fit(asd.Bank(np.concatenate([source[:200], target[:40]]), np.arange(240) >= 200, {}, 0))
    medians = [np.median(quantiles.score(state, clips[200:])) for clips in (source, target)]
    assert medians == pytest.approx([0.5, 0.5], abs=0.15)
    assert quantiles.score(state, np.eye(8)[None, 2:3]) > 1
