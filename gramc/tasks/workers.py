"""Running work on this process's threads, or on any executor."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from types import TracebackType
from typing import TypeVar

import numpy as np

from gramc.compiler.threads import thread_count
from gramc.errors import InputError, ToolchainError
from gramc.tasks.helpers import Helpers

Task = TypeVar("Task")
Result = TypeVar("Result")

_AHEAD = 8  # tasks for each worker, so that a slow one does not leave the others idle
_CONNECTING, _LISTENING = 10, 0.1  # seconds


class Workers:
    """With an executor, `cpu` is how many tasks it can run at once.

    C cannot see Ctrl-C, so the calling thread only waits, and sets `stop` when it leaves.
    """

    def __init__(self, cpu: int | None, executor: Executor | None = None) -> None:
        self.count, self.stop = thread_count(cpu), np.zeros(1, np.int32)
        self._helpers = Helpers()
        join = self._helpers.join if self.count > 1 else None
        self._own = None if executor else ThreadPoolExecutor(self.count, initializer=join)
        self._executor = executor or self._own

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.stop[0] = 1
        if self._own:
            self._own.shutdown(wait=False, cancel_futures=True)
        self._helpers.close()

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Yield results in order, taking tasks that are not in a list only as there is room."""
        assert self._executor
        pending: deque[Future[Result]] = deque()
        # One thread gets no work ahead, so that its caller does not make a second.
        ahead = 0 if self._own and self.count == 1 else _AHEAD * self.count
        ahead = len(tasks) if isinstance(tasks, list) else ahead
        try:
            for task in tasks:
                pending.append(self._executor.submit(function, task))
                while pending and (len(pending) > ahead or pending[0].done()):
                    yield _awaited(pending.popleft())
            while pending:
                yield _awaited(pending.popleft())
        finally:
            for future in pending:
                future.cancel()


def _awaited(future: Future[Result]) -> Result:
    # A signal that lands on another thread does not wake this one, which alone can handle it.
    while not future.done():
        wait([future], _LISTENING)
    return future.result()


@contextmanager
def dask_workers(address: str) -> Iterator[Workers]:
    """Dask runs a task again if its worker dies."""
    try:
        from distributed import Client
    except ImportError:
        raise ToolchainError("a cluster needs Dask: install gramc with its 'dask' extra") from None
    try:
        client = Client(address, timeout=_CONNECTING)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client, warnings.catch_warnings():
        # Each unit's sequences are sent once, so there is nothing to gain by scattering them.
        warnings.filterwarnings("ignore", "Sending large graph")
        threads = max(sum(client.nthreads().values()), 2)
        with Workers(threads, client.get_executor(pure=False)) as workers:
            yield workers
