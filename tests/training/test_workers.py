"""Training in worker processes gives the bytes of training here, for any valid network."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from dcase_asd.networks.training import side_by_side, workers
from dcase_asd.networks.training.jobs import result_path
from dcase_asd.networks.training.loop import Trainer
from dcase_asd.support.errors import UserError
from dcase_asd.support.progress import SILENT
from tests.helpers import csv_bytes
from tests.training.jobs import CPU, job

PLAIN_PYTORCH = """
import os, torch
import dcase_asd as asd

class Plain(asd.Network):
    def __init__(self, shape):
        super().__init__()
        self.convolution, self.dropout = torch.nn.Conv2d(1, 4, 3), torch.nn.Dropout(0.2)
        self.head = torch.nn.Linear(4 * (shape.frames - 2) * (shape.size - 2), 1)

    def score(self, batch):
        maps = self.dropout(self.convolution(batch.windows[:, None] / 50))
        print(os.getpid(), file=open("processes.txt", "a"))
        target = self.dropout.p * float(torch.rand(()) * self.training)
        return (self.head(maps.view(len(maps), -1))[:, 0] - target).square()

class PlainSpec(asd.NetworkSpec):
    kind: str = "plain"

    def build(self, shape):
        return Plain(shape)
"""
# Without a guard for its main part, as in a notebook. The first process waits for its workers, so that they get work.
SCRIPT = """
import sys
from dcase_asd.networks.training import side_by_side, workers
side_by_side.core_count = lambda: 2
workers.SECONDS_BEFORE_WORKERS = 1e9 if sys.argv[1] == "here" else 0
workers._Team._ready = lambda team: sum(greeting.result() for greeting in team._greetings)
import dcase_asd as asd
{definition}
asd.run("plain.yaml", 2023, "audio", workspace=sys.argv[1])
"""


@pytest.mark.parametrize(
    "definition",
    [PLAIN_PYTORCH, "asd.load_plugin('code/plain.py'); open('code/network.py', 'w')"],
    ids=["notebook", "project"],
)
def test_plain_pytorch_trains_in_workers_as_it_does_here(tiny_data, definition):
    tiny_data(2023)
    Path("code").mkdir()
    Path("code/plain.py").write_text("import network")  # which the script empties once it is loaded
    Path("plain.yaml").write_text(
        "features: {kind: log-mel, bands: 8}\nnetwork: {kind: plain, frames: 4}\n"
        "training: {epochs: 2}\nscorer: {kind: network}"
    )
    processes = []
    for place in ("here", "workers"):
        Path("processes.txt").write_text("")
        Path("code/network.py").write_text(PLAIN_PYTORCH)
        subprocess.run([sys.executable, "-c", SCRIPT.format(definition=definition), place], check=True)
        processes.append(len(set(Path("processes.txt").read_text().split())))
    assert processes[0] == 1 < processes[1]
    assert csv_bytes("here") == csv_bytes("workers") != {}


def test_jobs_that_take_turns_give_the_same_bytes_and_a_failure_spares_them(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "SECONDS_BEFORE_WORKERS", 0)
    monkeypatch.setattr(workers._Team, "_ready", lambda team: sum(one.result() for one in team._greetings))
    monkeypatch.setattr(side_by_side, "core_count", lambda: 2)
    monkeypatch.setattr(workers, "SECONDS_PER_TURN", 0)
    jobs = [job(tmp_path / str(seed), "lenet", seed) for seed in range(4)]
    jobs[1].examples.features[0][3] = np.nan
    (failure,) = side_by_side.train_networks(jobs, CPU, SILENT, planned=[one.spec for one in jobs])
    assert "the loss became nan" in failure
    for seed in (0, 2, 3):
        list(Trainer(alone := job(tmp_path / f"alone{seed}", "lenet", seed), CPU).run())
        assert result_path(alone.folder).read_bytes() == result_path(jobs[seed].folder).read_bytes()


def test_a_worker_that_dies_is_one_message(tmp_path, monkeypatch):
    def killed(team):
        if team.running:
            for process in [*team._pool._processes.values()]:
                with suppress(psutil.NoSuchProcess):
                    psutil.Process(process.pid).kill()
        return sum(one.result() for one in team._greetings)

    monkeypatch.setattr(workers, "SECONDS_BEFORE_WORKERS", 0)
    monkeypatch.setattr(workers._Team, "_ready", killed)
    monkeypatch.setattr(side_by_side, "core_count", lambda: 2)
    jobs = [job(tmp_path / str(seed), "lenet", seed) for seed in range(4)]
    with pytest.raises(UserError, match="ended abruptly"):
        side_by_side.train_networks(jobs, CPU, SILENT, planned=[one.spec for one in jobs])
