"""A helper process for each worker thread, since threads cannot compile models side by side.

It is not one of multiprocessing's, which would run the user's script again, or fork among threads.
A helper ends when its input does, so none outlives gramc by more than one job.
"""

import gc
import os
import pickle
import sys
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import BinaryIO, TypeVar, cast

Value = TypeVar("Value")

_WITHOUT_HELP = 4  # models; starting a helper takes as long as compiling them

_thread = threading.local()


class Helpers:
    """Those of one pool of threads, each of which must call `join`."""

    def __init__(self) -> None:
        self._processes: dict[int, Popen[bytes]] = {}
        self._models: set[Hashable] = set()
        self._lock, self._closed = threading.Lock(), False

    def join(self) -> None:
        _thread.helpers = self

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for process in self._processes.values():
            _end(process)

    def call(self, job: Callable[[], Value], model: Hashable) -> Value:
        self._models.add(model)
        if len(self._models) > _WITHOUT_HELP:
            # A job that fails there is run again here, which raises its error.
            with suppress(Exception):
                return _ask(self._own_process(), job)
        if self._closed:
            raise InterruptedError
        return job()

    def _own_process(self) -> Popen[bytes]:
        with self._lock:
            if self._closed:
                raise InterruptedError
            if (thread := threading.get_ident()) not in self._processes:
                path = os.pathsep.join(map(os.path.abspath, sys.path))
                self._processes[thread] = Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=PIPE,
                    stdout=PIPE,
                    stderr=DEVNULL,
                    env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
                )
            return self._processes[thread]


def _ask(process: Popen[bytes], job: Callable[[], Value]) -> Value:
    try:
        pickle.dump(job, cast(BinaryIO, process.stdin))
        cast(BinaryIO, process.stdin).flush()
        return cast(Value, pickle.load(cast(BinaryIO, process.stdout)))
    except BaseException:
        _end(process)  # What is left of this answer must not be taken for the next.
        raise


def _end(process: Popen[bytes]) -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


def helped(job: Callable[[], Value], model: Hashable) -> Value:
    """Run a job that can be pickled, in this thread's helper if it has one and there are many."""
    helpers: Helpers | None = getattr(_thread, "helpers", None)
    return helpers.call(job, model) if helpers else job()


if __name__ == "__main__":
    gc.set_threshold(1_000_000)
    with suppress(EOFError):
        while True:
            sys.stdout.buffer.write(pickle.dumps(pickle.load(sys.stdin.buffer)()))
            sys.stdout.flush()
