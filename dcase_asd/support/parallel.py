"""Spreading per-clip work over the cores. NumPy, SciPy, libsndfile and PyTorch all let other threads run."""

import ctypes
import os
import platform
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

# M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD and M_MMAP_MAX, while memory is kept and afterwards. Once one has been
# set, glibc no longer adjusts them, so they are left where `_keep_freed_blocks` would take them.
_MALLOC_OPTIONS = {-1: (2**31 - 1, 2**26), -2: (2**26, 2**17), -3: (2**25, 2**25), -4: (0, 2**16)}


def core_count() -> int:
    """The cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limits = [os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK")]
    return max(1, min([cores, *map(int, filter(str.isdecimal, limits))]))


def _keep_freed_blocks() -> None:
    """glibc hands large blocks back to the kernel, and zeroing them again can take half of the time for a clip.

    It stops that by itself for blocks up to the size of the largest that it has seen freed.
    """
    np.empty(30 * 2**20, np.uint8)


@contextmanager
def memory_kept() -> Iterator[None]:
    """The same for blocks of any size, as a network's are. Zeroing them again can take half of a training step."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    glibc = ctypes.CDLL(None)
    for option, (during, _) in _MALLOC_OPTIONS.items():
        glibc.mallopt(option, during)
    try:
        yield
    finally:
        for option, (_, afterwards) in _MALLOC_OPTIONS.items():
            glibc.mallopt(option, afterwards)
        glibc.malloc_trim(0)


def threaded_map(
    function: Callable[[Item], Result], items: Iterable[Item], *, threads: int | None = None, chunk: int = 8
) -> Iterator[Result]:
    """Results in order. Only a few chunks run ahead of the caller, which bounds the memory."""
    threads = threads or core_count()
    _keep_freed_blocks()
    remaining = iter(items)
    pending: deque[Future[list[Result]]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        while some := list(islice(remaining, chunk)):
            pending.append(pool.submit(list, map(function, some)))
            if len(pending) > 2 * threads:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
