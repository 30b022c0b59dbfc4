"""Training on a CPU. This process trains from the start, and worker processes join it once they are ready."""

import math
import os
import signal
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, closing, contextmanager, suppress

import cloudpickle

from dcase_asd.networks.training import worker
from dcase_asd.networks.training.jobs import Job, TrainingFailedError
from dcase_asd.networks.training.session import Session
from dcase_asd.support.errors import UserError
from dcase_asd.support.interruption import SIGNALS
from dcase_asd.support.parallel import memory_kept
from dcase_asd.support.plugins.loading import UsersCode

SECONDS_BEFORE_WORKERS = 0.3  # they start if a job is still waiting by then
SECONDS_PER_TURN = 3.0
_SECONDS_BETWEEN_LOOKS = 0.02
_MOST_WORKERS = 60  # Windows cannot wait for more


def train_with_workers(jobs: Sequence[Job], session: Session, workers: int, threads: int) -> None:
    """A job that is paused carries on from its checkpoint, in whichever process is free."""
    with memory_kept(), closing(_Team(jobs, session, workers if _can_be_sent(jobs) else 0, threads)) as team:
        try:
            while (team.waiting or team.running) and not session.stop.is_set():
                if team.waiting:
                    team.take_turn_here()
                else:
                    team.look_after_workers(wait=True)
            team.stop_workers()
        except futures.BrokenExecutor as error:
            raise UserError(
                "A training process ended abruptly, perhaps because the memory ran out. Lower the batch size, or the "
                "cores in use with OMP_NUM_THREADS. Finished models are kept."
            ) from error
        except Exception:
            with suppress(Exception):  # the first error is the one to tell
                team.stop_workers()
            raise


def _can_be_sent(jobs: Sequence[Job]) -> bool:
    """A network from a notebook may refer to something that cannot be copied, such as an open file."""
    try:
        cloudpickle.dumps([job.components for job in jobs])
    except Exception:
        return False
    return True


class _Team:
    def __init__(self, jobs: Sequence[Job], session: Session, workers: int, threads: int) -> None:
        self.waiting = deque(jobs)
        self.running: dict[futures.Future[bool], Job] = {}
        self._jobs, self._session, self._threads = {job.folder: job for job in jobs}, session, threads
        self._unstarted = min(workers, _MOST_WORKERS)
        self._greetings: list[futures.Future[bool]] = []  # one for each worker, which is answered once it is ready
        self._first_look = self._last_look = 0.0
        self._is_stopping = False
        self._exit = ExitStack()

    def take_turn_here(self) -> None:
        job, is_over = self.waiting.popleft(), worker.turn_timer(self._length_of_turn())
        with closing(self._session.steps(job)) as steps:
            for _ in steps:
                if time.monotonic() - self._last_look > _SECONDS_BETWEEN_LOOKS:
                    self.look_after_workers()
                if self._session.stop.is_set() or is_over():
                    break
        if job.folder not in self._session.finished:
            self.waiting.append(job)

    def look_after_workers(self, *, wait: bool = False) -> None:
        self._last_look = time.monotonic()
        self._first_look = self._first_look or self._last_look
        if self._unstarted and self.waiting and self._last_look - self._first_look >= SECONDS_BEFORE_WORKERS:
            self._start_workers()
        done, _ = futures.wait(self.running, _SECONDS_BETWEEN_LOOKS if wait else 0, futures.FIRST_COMPLETED)
        while self._greetings and not self._reports.empty():
            folder, report = self._reports.get()
            self._session.report(self._jobs[folder], report)
        for turn in done:
            self._end_turn(turn)
        while self.waiting and len(self.running) < self._ready() and not self._is_stopping:
            job = self.waiting.popleft()
            given = (self._users_code, cloudpickle.dumps(job), self._threads, self._length_of_turn())
            self.running[self._pool.submit(worker.take_turn, *given)] = job

    def stop_workers(self) -> None:
        """Waits for their checkpoints."""
        self._unstarted, self._is_stopping = 0, True
        if self.running:
            self._stop.send_bytes(b"stop")
        while self.running:
            self.look_after_workers(wait=True)

    def close(self) -> None:
        self._exit.close()

    def _ready(self) -> int:
        return sum(one.done() and not one.exception() for one in self._greetings)

    def _length_of_turn(self) -> float:
        """The last jobs take turns where they do not divide among the processes, so that no core idles at the end."""
        processes, unfinished = 1 + self._ready(), len(self._jobs) - len(self._session.finished)
        return SECONDS_PER_TURN if processes < unfinished < 2 * processes else math.inf

    def _start_workers(self) -> None:
        import loky

        count, self._unstarted = min(self._unstarted, len(self.waiting)), 0
        context = loky.backend.get_context("loky")  # it needs neither `fork` nor the user's main script
        # Without shared memory, or inside another pool, there can be no workers, and this process does it all.
        with suppress(OSError, AssertionError, NotImplementedError):
            self._reports, self._users_code = context.SimpleQueue(), cloudpickle.dumps(UsersCode.here())
            (stop, self._stop), (life, _) = (map(self._exit.enter_context, context.Pipe(False)) for _ in range(2))
            self._pool = loky.ProcessPoolExecutor(
                count,
                context=context,
                initializer=worker.start,
                initargs=(worker.Lines(self._reports, stop, life),),
                env={"OMP_NUM_THREADS": str(self._threads), "PYTHONSAFEPATH": "1"},
            )
            self._exit.callback(self._pool.shutdown, kill_workers=True)
            with _signals_blocked():
                self._greetings = [self._pool.submit(worker.is_ready) for _ in range(count)]

    def _end_turn(self, turn: "futures.Future[bool]") -> None:
        job = self.running.pop(turn)
        try:
            is_finished = turn.result()
        except TrainingFailedError as error:
            self._session.finish(job, str(error))
        else:
            if is_finished:
                self._session.finish(job, None)
            else:
                self.waiting.append(job)


@contextmanager
def _signals_blocked() -> Iterator[None]:
    """A new process inherits this, so Ctrl-C cannot kill it before it has begun to ignore it. Windows has no mask."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS) if os.name == "posix" else None
    try:
        yield
    finally:
        if before is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
