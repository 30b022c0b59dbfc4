import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dcase_asd import UserError, prepare, run, sweep
from dcase_asd.commands.sweep_places import on_gpus
from tests.helpers import csv_bytes


def test_a_sweep_shares_its_work_and_ends_in_a_leaderboard_per_edition(tiny_data):
    for year in (2020, 2023):
        prepare(year, tiny_data(year, str(year), machines=["fan"]))
    result = sweep(["dense-ae", "dense-ae-mahalanobis"], seeds=[0, 1], settings=["network.bottleneck=4,16"], epochs=1)
    assert (len(result.jobs), result.failures) == (16, {})
    assert [[len(system.runs) for system in board.systems] for board in result.leaderboards] == [[2] * 4] * 2
    caches = [len(list(Path("dcase-workspace/cache", kind).iterdir())) for kind in ("networks", "features")]
    assert caches == [8, 3]  # the clips' profiles, and the features of each edition
    alone = run("dense-ae", 2023, "2023", seed=1, epochs=1, settings=["network.bottleneck=4"], workspace="alone").run
    assert csv_bytes(alone.folder) == csv_bytes(Path("dcase-workspace", *alone.folder.parts[1:]))


def test_a_failed_job_spares_the_others_and_only_it_is_tried_again(tiny_data, cli):
    prepare(2023, tiny_data(2023, machines=["fan"]))
    arguments = ("sweep", "--recipe", "lenet-mixup", "--recipe", "spectral-knn")
    first, second = cli(*arguments), cli(*arguments)
    assert (first.code, "spectral-knn" in first.out, "2/2 done" in first.err) == (1, True, True)
    assert ("1/1 failed: lenet-mixup" in second.err, "single class" in second.err) == (True, True)


def test_a_mistyped_recipe_is_refused_before_any_job(tiny_data):
    prepare(2021, tiny_data())
    with pytest.raises(UserError, match="Did you mean 'twfr-gmm'"):
        sweep(["spectral-knn", "twfr-gm"])
    assert not Path("dcase-workspace/runs").exists()


def test_with_several_gpus_each_job_gets_a_process_and_one_of_them(tiny_data, monkeypatch):
    show = [sys.executable, "-c", "import os, sys; sys.exit('Error: ' + os.environ['CUDA_VISIBLE_DEVICES'])"]
    assert set(on_gpus([show] * 4, ["3", "5"])) == {"3", "5"}
    prepare(2021, tiny_data())
    monkeypatch.setattr("dcase_asd.commands.sweep.visible_gpus", lambda: ["0", "1"])
    result = sweep(["spectral-knn"], settings=["scorer.density=none,ratio,wrong"])
    assert [job.settings for job in result.failures] == [("scorer.density=wrong",)]
    assert len(result.leaderboards[0].systems) == 2


@pytest.mark.skipif(
    not shutil.which("sbatch")
    or subprocess.run(["pgrep", "slurmctld"], capture_output=True, check=False).returncode != 0,
    reason="needs a running Slurm",
)
def test_a_sweep_runs_on_slurm(tiny_data):
    prepare(2021, tiny_data())
    result = sweep(["spectral-knn", "twfr-gmm"], slurm_settings=["cpus_per_task=1", "mem=1G", "time=5"])
    assert (result.failures, len(result.leaderboards[0].systems)) == ({}, 2)


def test_slurm_gets_the_values_as_they_were_typed(tmp_path, monkeypatch, tiny_data, cli):
    """With a stand-in for sbatch that keeps its script and refuses the job."""
    for name, text in {"sbatch": 'cp "$1" script.sh; exit 1', "srun": ""}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    prepare(2021, tiny_data())
    settings = ["time=12:00:00", "account=0123", "mem_per_cpu=2G", "setup=module load cuda", "setup=umask 002"]
    result = cli("sweep", "--recipe", "spectral-knn", *(f"--slurm-set={setting}" for setting in settings))
    lines = set(Path("script.sh").read_text().splitlines())
    assert lines >= {"#SBATCH --time=12:00:00", "#SBATCH --account=0123", "module load cuda", "umask 002"}
    assert [line for line in lines if "--mem" in line] == ["#SBATCH --mem-per-cpu=2G"]
    assert "Slurm did not take the jobs" in result.err
