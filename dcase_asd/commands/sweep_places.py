"""Running a sweep's commands on several GPUs, or on a Slurm cluster. Each gives every command's error, or None."""

import os
import shutil
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from dcase_asd.support.errors import UserError
from dcase_asd.support.progress import Progress
from dcase_asd.support.yaml_files import parse_yaml

Command = Sequence[str]

SLURM_DEFAULTS = {"time": 24 * 60, "cpus_per_task": 4, "mem": "16G"}
_REPLACED_BY = {"mem": ("mem_per_cpu", "mem_per_gpu"), "cpus_per_task": ("cpus_per_gpu",)}
# The parameters that submitit needs as other types than text.
_COUNTS = ("nodes", "ntasks_per_node", "cpus_per_task", "cpus_per_gpu", "array_parallelism", "signal_delay_s")
_LISTS = ("setup", "teardown", "srun_args")
_SWITCHES = ("exclusive", "stderr_to_stdout", "use_srun")
_LINES_OF_AN_ERROR = 100
_SECONDS_BETWEEN_QUERIES = 20  # also long enough for a network file system to show a new file


def run_command(command: Command, environment: Mapping[str, str] | None = None) -> str | None:
    """Its messages are passed on as they come, so that the log of a job shows each epoch."""
    lines: deque[str] = deque(maxlen=_LINES_OF_AN_ERROR)
    with subprocess.Popen(
        command, env=os.environ | dict(environment or {}), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        for line in process.stderr or ():
            print(line, end="", file=sys.stderr, flush=True)
            lines.append(line)
    if process.returncode == 0:
        return None
    _, found, message = "".join(["\n", *lines]).rpartition("\nError: ")
    return message.strip() if found else f"it ended with status {process.returncode}. {message.strip()[-300:]}"


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    import torch

    count, listed = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(number) for number in range(count)]


def on_gpus(commands: Sequence[Command], gpus: Sequence[str]) -> Iterator[str | None]:
    free: SimpleQueue[str] = SimpleQueue()
    for gpu in gpus:
        free.put(gpu)

    def on_a_free_one(command: Command) -> str | None:
        gpu = free.get()
        try:
            return run_command(command, {"CUDA_VISIBLE_DEVICES": gpu})
        finally:
            free.put(gpu)

    with ThreadPoolExecutor(len(gpus)) as pool:
        yield from pool.map(on_a_free_one, commands)


def parse_slurm_settings(settings: Sequence[str]) -> dict[str, Any]:
    """Values stay text, as Slurm would get them: YAML would read 12:00:00 and 0123 as other numbers."""
    options: dict[str, Any] = {}
    for setting in settings:
        key, equals, text = (part.strip() for part in setting.partition("="))
        key = key.replace("-", "_")
        if not (key and equals) or (key in _COUNTS and not text.isdecimal()):
            raise UserError(f"--slurm-set {setting}: expected KEY=VALUE, as in time=12:00:00 or cpus_per_task=4.")
        if key in options and key not in _LISTS:
            raise UserError(f"--slurm-set gives {key} twice. Keep one.")
        if key in _LISTS:
            options.setdefault(key, []).append(text)
        elif key in _SWITCHES and text.lower() in ("true", "false"):
            options[key] = text.lower() == "true"
        elif key == "additional_parameters":
            options[key] = parse_yaml(text, f"--slurm-set {setting}")
        else:
            options[key] = int(text) if key in _COUNTS else text
    return options


def slurm_parameters(options: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults, apart from those that sbatch refuses beside one of the options."""
    defaults = {
        key: value for key, value in SLURM_DEFAULTS.items() if options.keys().isdisjoint(_REPLACED_BY.get(key, ()))
    }
    listed = {key: [options[key]] for key in _LISTS if isinstance(options.get(key), str)}
    return {"job_name": "dcase-asd"} | defaults | dict(options) | listed


def on_slurm(
    commands: Sequence[Command], options: Mapping[str, Any], logs: Path, progress: Progress
) -> Iterator[str | None]:
    """One job array. An interruption cancels it, and each job then leaves a checkpoint."""
    import submitit
    from submitit.core.utils import FailedJobError, FailedSubmissionError, UncompletedJobError

    if shutil.which("sbatch") is None:
        raise UserError("--slurm needs the sbatch command. Run this on a login node, or leave the option out.")
    executor = submitit.SlurmExecutor(logs)
    try:
        executor.update_parameters(**slurm_parameters(options))
        jobs = executor.map_array(run_command, commands)
    except (TypeError, ValueError, FailedJobError, FailedSubmissionError) as error:
        raise UserError(f"Slurm did not take the jobs. Check --slurm-set. {error}") from error
    progress.note(f"Submitted {len(jobs)} job(s) to Slurm as {jobs[0].job_id.partition('_')[0]}. Logs: {logs}")
    waiting = list(jobs)
    try:
        for job in jobs:
            _wait_for(job.paths.result_pickle, job.job_id)
            outcome: str | None = f"Slurm ended it early, perhaps for its time or memory. See {job.paths.stderr}"
            if job.paths.result_pickle.exists():
                with suppress(UncompletedJobError):
                    outcome = job.result()
            waiting.remove(job)
            yield outcome
    finally:
        for job in waiting:
            job.cancel(check=False)


def _wait_for(result: Path, job_id: str) -> None:
    """Asks squeue, as submitit's own wait asks sacct and never ends for a killed job where accounting is off."""
    is_queued = True
    while is_queued:
        query = subprocess.run(["squeue", "-h", "-j", job_id], capture_output=True, text=True, check=False)
        is_queued = "Invalid job id" not in query.stderr if query.returncode else bool(query.stdout.strip())
        for _ in range(_SECONDS_BETWEEN_QUERIES):
            if result.exists():
                return
            time.sleep(1)
