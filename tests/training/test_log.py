"""A training can be followed in its CSV, in TensorBoard, in plain lines and by a hook."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

import dcase_asd as asd
from dcase_asd.workspace import training_log
from tests.helpers import COMMAND, command, csv_bytes, slow, tone, write_audio

PLUGIN = """
import os, time
from pathlib import Path
import torch
import dcase_asd as asd
from dcase_asd.networks.training import side_by_side

side_by_side.core_count = lambda: 2

class Slow(asd.Network):
    def __init__(self):
        super().__init__()
        self.level = torch.nn.Parameter(torch.zeros(()))

    def score(self, batch):
        self.log_value("=level", self.level)
        return (batch.windows.mean(dim=(1, 2)) - self.level).square()

    def after_epoch(self, epoch, batches):
        self.log_value("twice", 2 * epoch)
        Path(f"process-{os.getpid()}").touch()
        time.sleep(0.1 * Path("slowly").exists())

class SlowSpec(asd.NetworkSpec):
    kind: str = "slow"

    def build(self, shape):
        return Slow()

@asd.on_epoch
def tell(epoch):
    print(epoch.run.name, epoch.model, epoch.number, epoch.figures["twice"], file=open("hook.txt", "a"))
"""
RUN = Path("dcase-workspace/runs/2023/slow/seed-0")
EPOCHS = 300
EVERY_EPOCH = [(model, epoch) for model in ("fan", "slider") for epoch in range(1, EPOCHS + 1)]


@pytest.fixture
def arguments(tiny_data, monkeypatch):
    monkeypatch.setattr(training_log, "_HOOKS", {})
    Path("slow.py").write_text(PLUGIN)
    Path("slow.yaml").write_text(f"features: log-mel\nnetwork: slow\nscorer: network\ntraining: {{epochs: {EPOCHS}}}")
    return ["run", "--recipe", "slow.yaml", "--plugin", "slow.py", "--year", "2023", "--data", str(tiny_data(2023))]


def wait_until(is_so):
    deadline = time.monotonic() + 120
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@slow
@pytest.mark.skipif(sys.platform != "linux", reason="signals a group of processes")
def test_no_epoch_is_missing_or_doubled_after_ctrl_c_and_a_kill(arguments):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    Path("slowly").touch()
    followed, log = None, RUN / "training.csv"
    for sign, processes in ((signal.SIGINT, 2), (signal.SIGKILL, 4)):
        process = subprocess.Popen(
            [*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )  # fmt: skip
        wait_until(lambda count=processes: len([*Path().glob("process-*")]) == count)
        followed = followed or log.open()  # as `tail -f` holds it
        lines, workers = log.read_text().count("\n"), psutil.Process(process.pid).children()
        wait_until(lambda lines=lines: log.read_text().count("\n") > lines + 8)
        (os.killpg if sign == signal.SIGINT else os.kill)(process.pid, sign)  # a terminal signals them all
        errors = process.communicate(timeout=120)[1]  # which also waits for the workers
        assert workers
        assert "Traceback" not in errors
        assert len([*Path().rglob("checkpoint.safetensors")]) == 2
    Path("slowly").unlink()
    assert f"fan: epoch {EPOCHS}/{EPOCHS}, loss " in command(*arguments).stderr
    with followed:
        table = pd.read_csv(followed)
    assert sorted(zip(table.model, table.epoch, strict=True)) == EVERY_EPOCH
    assert (set(table.learning_rate), table.seconds.max() >= 0.1) == ({0.001}, True)
    for model, rows in table.groupby("model"):
        scalars = events.EventAccumulator(str(RUN / "tensorboard" / model)).Reload().Scalars("held_out_loss")
        assert [one.step for one in scalars] == [*range(1, EPOCHS + 1)]
        assert [one.value for one in scalars] == pytest.approx(rows.held_out_loss.tolist())
    assert command(*arguments, "--workspace", "unbroken").returncode == 0
    assert sorted((RUN / "training-values.csv").read_text().split()) == sorted(
        Path("unbroken", *RUN.parts[1:], "training-values.csv").read_text().split()
    )
    assert csv_bytes(RUN / "dev") == csv_bytes(Path("unbroken", *RUN.parts[1:], "dev"))


def test_a_hook_knows_its_run_and_gets_the_networks_own_values(arguments, cli):
    assert cli(*arguments).code == 0
    assert sorted(Path("hook.txt").read_text().splitlines()) == sorted(
        f"slow {model} {epoch} {2.0 * epoch}" for model, epoch in EVERY_EPOCH
    )
    values = pd.read_csv(RUN / "training-values.csv")
    assert set(values.name) == {"'=level", "held_out_=level", "twice"}


def test_a_shared_network_is_in_each_runs_log_and_new_clips_start_a_models_rows_afresh(tiny_data):
    data = tiny_data(2023)
    first = pd.read_csv((folder := asd.run("dense-ae", 2023, data, epochs=2).run.folder) / "training.csv")
    shared = pd.read_csv(asd.run("dense-ae-mahalanobis", epochs=2).run.folder / "training.csv")
    assert sorted(first.values.tolist()) == sorted(shared.values.tolist())
    write_audio(data / "dev_data/fan/train/section_00_source_train_normal_0099_x.wav", tone(300))
    asd.run("dense-ae", epochs=2)
    both = first.merge(pd.read_csv(folder / "training.csv"), on=["model", "epoch"], validate="1:1")
    assert (len(both), set(both.model[both.training_loss_x != both.training_loss_y])) == (4, {"fan"})
