"""Running one job on several threads, each with a workspace that is known to fit."""

import os
import resource
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from gramc.errors import InputError, LimitError

_ALWAYS_FITS = 1 << 27


def thread_count(cpu: int | None) -> int:
    """None means all available cores; 0 and 1 both mean one thread."""
    if cpu is None:
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
    if cpu < 0:
        raise InputError("the number of threads cannot be negative")
    return max(cpu, 1)


def available_memory() -> int:
    """Return the bytes that the machine, this process's limit and its control group all allow."""
    import psutil

    available: int = psutil.virtual_memory().available
    used = psutil.Process().memory_info()
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        available = min(available, limit - used.vms)
    with suppress(OSError, ValueError):
        group = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
        folder = Path("/sys/fs/cgroup", group)
        for each in (folder, *folder.parents):
            with suppress(OSError, ValueError):
                limit = int((each / "memory.max").read_text())
                available = min(available, limit - used.rss)
    return available


def size_text(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def fitting_threads(threads: int, size: int, what: str) -> int:
    """Return how many of the threads can have `size` bytes each. Refuse the job if none can."""
    if size * threads <= _ALWAYS_FITS:
        return threads
    if size > (available := available_memory()):
        raise LimitError(
            f"{what} needs {size_text(size)} of memory; {size_text(available)} is free"
        )
    return min(threads, available // size)


def run_threads(work: Callable[[int], None], job: Any, threads: int, size: int, what: str) -> None:
    """Call `work` on each thread with the address of its workspace, and stop `job` if interrupted.

    C cannot see Ctrl-C, so the main thread only waits.
    """
    spaces = []
    with suppress(MemoryError):
        for _ in range(fitting_threads(threads, size, what)):
            spaces.append(np.empty(size + 64, np.uint8))
    if not spaces:
        raise LimitError(
            f"{what} needs {size_text(size)} of memory, which is over this process's limit"
        )
    addresses = [-(-space.ctypes.data // 64) * 64 for space in spaces]
    if len(spaces) == 1 and threading.current_thread() is not threading.main_thread():
        return work(addresses[0])
    finished = threading.Semaphore(0)

    def run(address: int) -> None:
        try:
            work(address)
        finally:
            finished.release()

    workers = [threading.Thread(target=run, args=(address,)) for address in addresses]
    try:
        for worker in workers:
            worker.start()
        for _ in workers:
            finished.acquire()
    finally:
        job.stop = 1
        for worker in filter(threading.Thread.is_alive, workers):
            worker.join()
