"""Floors for detection on the few real clips. They catch a broken method; they do not rank good ones."""

import numpy as np
import pytest
import torch

from dcase_asd import prepare, run, sweep
from dcase_asd.challenge.score_files import read_decisions
from dcase_asd.networks.specs import ProtoPNetSpec
from dcase_asd.networks.training import workers
from dcase_asd.support.devices import gains_from_bf16
from tests.helpers import slow


@pytest.mark.parametrize("recipe", ["spectral-knn", "spectral-fusion"])
@pytest.mark.parametrize(("year", "floor"), [(2020, 0.78), (2021, 0.70), (2023, 0.92)])
def test_our_own_recipes(real_data, recipe, year, floor):
    assert run(recipe, year, real_data(year)).leaderboard.systems[0].official_score >= floor


def test_spectral_knns_decisions_hold_on_the_real_valve(real_data):
    (path,) = run("spectral-knn", 2023, real_data(2023)).run.files("dev").decisions.values()
    flagged = {
        label: np.mean([v for name, v in read_decisions(path).items() if label in name])
        for label in ("normal", "anomaly")
    }
    assert flagged["normal"] <= 0.2
    assert flagged["anomaly"] >= 0.7


@slow
def test_the_autoencoder_is_near_the_official_baselines_figures(real_data):
    run("dense-ae", 2020, real_data(2020))
    scores = {system.name: system.official_score for system in run("dense-ae-mahalanobis").leaderboard.systems}
    assert scores == pytest.approx({"dense-ae": 0.554, "dense-ae-mahalanobis": 0.560}, abs=0.08)  # seeds give 51 to 62


@slow
@pytest.mark.skipif(not gains_from_bf16(torch.device("cpu")), reason="this processor trains in fp32 anyway")
def test_bf16_detects_as_fp32_does_within_the_spread_over_seeds(real_data, monkeypatch):
    monkeypatch.setattr(workers, "_can_be_sent", lambda _: False)  # a worker would not see the patch below
    systems = []
    for workspace, devices in (("bf16", ("cpu",)), ("fp32", ())):
        monkeypatch.setattr(ProtoPNetSpec, "bf16_devices", devices)
        prepare(2020, real_data(2020), workspace=workspace)
        systems += sweep(["protopnet"], seeds=[0, 1, 2], device="cpu", workspace=workspace).leaderboards[0].systems
    fast, plain = systems
    assert fast.seed_scores != plain.seed_scores
    assert abs(fast.official_score - plain.official_score) < plain.spread


@slow
def test_lenet_hears_faulty_sliders_after_eight_epochs(real_data):
    outcome = run("lenet-mixup", 2021, real_data(2021), epochs=8, machines=["slider"])
    assert outcome.leaderboard.systems[0].auc > 0.6
