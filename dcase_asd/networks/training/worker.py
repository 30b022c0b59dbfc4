"""One worker process. It reads jobs from its standard input, and `None` there pauses the job that it is training."""

import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import closing
from queue import SimpleQueue

import torch

from dcase_asd.networks.training.jobs import Job, TrainingFailedError
from dcase_asd.networks.training.loop import Trainer
from dcase_asd.support.devices import torch_threads
from dcase_asd.support.errors import UserError

Send = Callable[[str, object], None]


def main() -> None:
    # Whatever a network prints goes to standard error, and not among the messages.
    messages = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a scheduler signals every process; the first one pauses the others

    def send(kind: str, value: object) -> None:
        messages.write(pickle.dumps((kind, value)))
        messages.flush()

    threads, plugins = pickle.load(sys.stdin.buffer)
    jobs: SimpleQueue[bytes] = SimpleQueue()
    pause = threading.Event()
    threading.Thread(target=_listen, args=[jobs, pause], daemon=True).start()
    try:
        with torch_threads(threads):
            plugins.run()
            torch.optim.AdamW([torch.zeros(1)])  # which imports for a second, while the first process is still training
            send("ready", None)
            while True:
                _train(pickle.loads(jobs.get()), pause, send)
    except UserError as error:
        send("error", error)
    except Exception:
        send("error", RuntimeError(f"Training failed in a worker process:\n{traceback.format_exc()}"))
    threading.Event().wait()


def _listen(jobs: SimpleQueue[bytes], pause: threading.Event) -> None:
    try:
        while True:
            if job := pickle.load(sys.stdin.buffer):
                pause.clear()
                jobs.put(job)
            else:
                pause.set()
    finally:
        os._exit(1)  # the first process has gone, and with it the locks on the jobs' folders


def _train(job: Job, pause: threading.Event, send: Send) -> None:
    outcome: tuple[str, str | None] = ("finished", None)
    try:
        with closing(Trainer(job, torch.device("cpu")).run()) as reports:
            for report in reports:
                if report:
                    send("report", report)
                if pause.is_set():
                    outcome = ("paused", None)
                    break
    except TrainingFailedError as error:
        outcome = ("finished", str(error))
    send(*outcome)
