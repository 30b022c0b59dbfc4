"""Stopping commands at random moments. CI kills 60 of them; a plain test run kills 6."""

import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from dcase_asd import prepare, run
from dcase_asd.challenge.score_files import read_scores
from dcase_asd.networks.training.jobs import Snapshot
from tests.helpers import ALL_TESTS, COMMAND, ROOT, command, is_log, logged_epochs, slow

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals and resource limits")

KILLS = 60 if ALL_TESTS else 6
LENET = "--recipe lenet-mixup --year 2021 --epochs 4 --set training.batch_size=8 --set features.bands=32"


def results(workspace):
    """All that a finished workspace holds, but for the manifest, which knows where it is."""
    files = (
        path for path in Path(workspace).rglob("*") if path.is_file() and "/." not in str(path) and not is_log(path)
    )
    return {path.relative_to(workspace): path.read_bytes() for path in files if path.name != "manifest.json"}


def assert_nothing_partial(workspace, finished):
    for path, content in results(workspace).items():
        if path.name == "checkpoint.safetensors":
            assert Snapshot.load(Path(workspace, path))
        else:
            assert content == finished[path], path


class Launcher:
    """Forks each command from a process that has done its imports, so that the kills land in the work."""

    def __init__(self):
        script = [sys.executable, ROOT / "tests/commands/launcher.py"]
        self.process = subprocess.Popen(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __call__(self, workspace, delay=600.0, sign=signal.SIGKILL):
        """Whether `run` and then `package` came to their end before the signal, and the seconds that they ran."""
        place = f"--workspace {workspace}"
        commands = f"run {LENET} --data zips {place};package --rehearsal --output {workspace}/out {place}"
        print(delay, int(sign), commands, file=self.process.stdin, flush=True)
        status, seconds = self.process.stdout.readline().split()
        assert int(status) in (0, 130, -signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT), Path("errors.log").read_text()
        return status == "0", float(seconds)


def test_after_any_number_of_kills_the_bytes_are_those_of_an_unbroken_run(tiny_data):
    audio = tiny_data(parts=["dev", "eval"], machines=["fan", "slider", "valve"], test_clips=2)
    for machine in ("fan", "slider", "valve"):
        shutil.make_archive(f"zips/dev_data_{machine}", "zip", audio / "dev_data", machine)
        shutil.make_archive(f"zips/eval_data_{machine}_train", "zip", audio / "eval_data", machine)
    launch, dice = Launcher(), random.Random(0)
    with launch.process:
        _, duration = launch("unbroken")
        finished, kills, resumed, attempt = results("unbroken"), 0, 0, 0
        while kills < KILLS:
            workspace, attempt, kept = f"broken{attempt}", attempt + 1, set()
            for _ in range(5):
                sign = (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT)[kills % 4]
                if launch(workspace, dice.uniform(0, duration / 2), sign)[0]:
                    break
                kills += 1
                assert_nothing_partial(workspace, finished)
                present = {path for path in results(workspace) if path.name != "checkpoint.safetensors"}
                assert kept <= present
                kept = present
                resumed += any(Path(workspace).rglob("checkpoint.safetensors"))
            assert launch(workspace)[0]
            assert results(workspace) == finished
            assert logged_epochs(workspace) == logged_epochs("unbroken") != {}
    print(f"{kills} kills in {attempt} workspaces; {resumed} left a checkpoint")
    assert resumed


def test_prepare_carries_on_after_a_kill_during_unzipping(tiny_data):
    shutil.make_archive("zips/dev_data_fan", "zip", tiny_data(machines=["fan"]) / "dev_data", "fan")
    kill = "import os, shutil, dcase_asd; shutil.copyfileobj = lambda *_: os._exit(9); dcase_asd.prepare(2021, 'zips')"
    assert subprocess.run([sys.executable, "-c", kill], check=False).returncode == 9
    assert list(Path().rglob(".new.partial"))
    assert (len(prepare(2021, "zips").clips), list(Path().rglob("*.partial"))) == (48, [])


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_training_leaves_a_checkpoint_and_one_line(tiny_data, sign):
    Path("stop.py").write_text(
        "import itertools, os\n"
        "from dcase_asd.networks.autoencoder import DenseAutoencoder as Network\n"
        "loss, calls = Network.loss, itertools.count()\n"
        f"Network.loss = lambda *given: (next(calls) == 20 and os.kill(os.getpid(), {sign:d})) or loss(*given)\n"
    )
    data = tiny_data(machines=["fan"])
    result = command(
        *("run", "--recipe", "dense-ae", "--year", 2021, "--data", data, "--epochs", 300, "--plugin", "stop.py"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),  # background jobs ignore it
    )
    lines = [line for line in result.stderr.splitlines() if not line.startswith("fan: epoch ")]
    assert (result.returncode, lines) == (130, ["Stopped. Finished work is kept, and the same command carries on."])
    assert Snapshot.load(next(Path().rglob("checkpoint.safetensors"))).history


@pytest.mark.parametrize("limit", [100, 10_000, 100_000])
def test_a_full_disk_is_one_message_and_the_same_command_carries_on(tiny_data, limit):
    import resource

    data = tiny_data(machines=["fan"])
    run("twfr-gmm", 2021, data, workspace="unbroken")
    arguments = ("run", "--recipe", "twfr-gmm", "--year", 2021, "--data", data)
    limited = command(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert (limited.returncode, limited.stderr.count("Error: dcase-workspace/")) == (1, 1)
    assert_nothing_partial("dcase-workspace", results("unbroken"))
    run("twfr-gmm", 2021, data)
    assert results("dcase-workspace") == results("unbroken")


@slow
def test_several_commands_at_once_leave_what_they_leave_one_after_another(tiny_data):
    data, recipes = tiny_data(), ["dense-ae", "dense-ae", "dense-ae-mahalanobis", "spectral-knn"]
    arguments = ["run", "--year", "2021", "--data", str(data), "--epochs", "20", "--recipe"]
    processes = [subprocess.Popen([*COMMAND, *arguments, recipe], stdout=subprocess.DEVNULL) for recipe in recipes]
    for recipe in recipes:
        run(recipe, 2021, data, epochs=20, workspace="in-turn")
    assert [process.wait() for process in processes] == [0] * 4
    assert results("dcase-workspace/runs") == results("in-turn/runs")
    assert len(read_scores(next(Path("in-turn").rglob("anomaly_score*")))) == 4


@pytest.mark.parametrize("module", ["typer", "numpy", "pydantic"])
def test_ctrl_c_during_the_imports_prints_no_traceback(module):
    code = (
        "import os, signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"sys.addaudithook(lambda *event: event[1][:1] == ('{module}',) and os.kill(os.getpid(), 2))\n"
        "from dcase_asd.__main__ import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", code, "cache"], capture_output=True, text=True, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (130, False)
