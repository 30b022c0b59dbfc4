import csv
from pathlib import Path
from statistics import harmonic_mean

import pandas as pd
import pytest

from dcase_asd import evaluate, prepare, reproduce
from dcase_asd.challenge.report_tables import REPORTED
from dcase_asd.networks.training.optimiser import Optimiser


def test_it_tells_its_cost_first_and_then_sets_our_figures_beside_the_reports(tiny_data, cli, monkeypatch):
    for year in (2020, 2021):
        prepare(year, tiny_data(year, str(year), machines=["fan"], seconds=1))
    estimate = sum(cost.steps for cost in reproduce(epochs=2, dry_run=True).costs.values())
    assert not Path("dcase-workspace/runs").exists()
    steps, set_rate = [], Optimiser.set_rate
    monkeypatch.setattr(Optimiser, "set_rate", lambda *given: steps.append(set_rate(*given)))
    monkeypatch.setattr("dcase_asd.networks.training.workers.SECONDS_BEFORE_WORKERS", 1e9)
    result = cli("reproduce", "--epochs", 2, "--export", "beside.csv", "--export", "beside.tex")
    assert (result.code, len(steps)) == (0, pytest.approx(estimate, rel=0.2))
    assert result.err.index("In all: 8 network(s)") < result.err.index("epoch 1/2")
    assert ("85.57" in result.out, "The audio is synthetic" in result.out) == (True, True)
    rows = pd.read_csv("beside.csv").set_index(["year", "recipe", "metric"])
    ours = evaluate(year=2021, recipes="lenet-mixup").systems[0].machines["fan"].auc_target
    assert rows.loc[(2021, "lenet-mixup", "auc_target"), ["ours", "published"]].tolist() == pytest.approx(
        [ours, 0.5187]
    )
    assert (len(rows), rows.on_official_data.any()) == (13, False)
    assert "In all: trained already." in cli("reproduce", "--epochs", 2).err


def test_without_the_data_it_names_the_next_step(cli):
    assert "dcase-asd prepare --year 2020" in cli("reproduce").err


def test_the_figures_of_2021_follow_from_the_reports_rows(shared):
    rows = list(csv.DictReader((shared / "reports/published-2021-dev.csv").read_text().splitlines()))
    for system in (system for system in REPORTED if system.year == "2021"):
        for machine, figures in system.figures.items():
            own = [row for row in rows if (row["system"], row["machine"]) == (system.recipe, machine)]
            aucs = [harmonic_mean(float(r["auc"]) for r in own if r["domain"] == one) for one in ("source", "target")]
            assert figures == pytest.approx([*aucs, harmonic_mean(float(row["pauc"]) for row in own)], abs=0.005)
