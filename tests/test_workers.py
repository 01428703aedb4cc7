"""Worker threads, the processes that compile models for them, and runs that need no compiling."""

import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

import gramc
from gramc.tasks.helpers import helped
from gramc.tasks.workers import Workers

MODEL = Path(__file__).parent / "data" / "hairpins.cm"
EVERY_HIT = {"score": -20, "ungapped": 1, "forward": 1, "envelope": 0.99, "model": 1}


def on_two_threads(jobs):
    with Workers(2) as workers:
        return list(workers.map(lambda each: helped(each[1], each[0]), enumerate(jobs)))


def test_only_many_models_on_many_threads_get_helpers():
    assert set(on_two_threads([os.getpid] * 3)) == {os.getpid()}
    with Workers(1) as workers:
        assert set(workers.map(partial(helped, os.getpid), range(20))) == {os.getpid()}
    helpers = set(on_two_threads([os.getpid] * 20)) - {os.getpid()}
    assert 1 <= len(helpers) <= 2
    assert not any(map(psutil.pid_exists, helpers))


def test_a_helper_that_dies_or_talks_changes_no_answer():
    numbers = [partial(int, k) for k in range(20)]
    only_there = "__import__('os').getpid() != %d and %s"
    for fault in "__import__('os')._exit(1)", "print('hello', flush=True)":
        job = partial(eval, only_there % (os.getpid(), fault))
        assert on_two_threads([*numbers, job, *numbers]) == [*range(20), False, *range(20)]
    with pytest.raises(ValueError, match="invalid literal"):
        on_two_threads([*numbers, partial(int, "x")])


def test_a_signal_that_lands_on_a_worker_stops_the_caller():
    released = threading.Event()

    def job(_):
        time.sleep(0.2)  # By now the caller is waiting.
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
        return released.wait(20)

    before = signal.signal(signal.SIGUSR1, lambda *_: released.set())
    try:
        with Workers(1) as workers:
            assert list(workers.map(job, [0])) == [True]
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_helpers_compile_what_one_thread_does(tmp_path):
    text, members = MODEL.read_text(), gramc.load(MODEL).emit(3, seed=1)
    results = []
    for cpu in 1, 2:
        # Other names make other models, for which the cache has nothing.
        models = [text.replace("hairpins", f"hairpins{cpu}{k}") for k in range(8)]
        (tmp_path / "library.cm").write_text("".join(models))
        hits = gramc.search(
            tmp_path / "library.cm", "ACGU".join(["", *members, ""]), cpu=cpu, **EVERY_HIT
        )
        results.append([(x.model.number, x.start, x.end, x.score, *x.path.labels) for x in hits])
    assert len(results[0]) >= 8
    assert results[0] == results[1]


def test_a_warm_search_does_not_import_the_compiler():
    command = [sys.executable, "-X", "importtime", "-m", "gramc", "search", MODEL, "-"]
    command += ["-T", "-20", "--noF1", "--noF3", "--F5", "0.99", "--noF6"]
    fasta = f">x\n{gramc.load(MODEL).emit(1, seed=1)[0]}\n"
    for _ in range(2):
        result = subprocess.run(command, input=fasta, capture_output=True, text=True, check=True)
    assert ">> x" in result.stdout
    assert "gramc.compiler.scanner" in result.stderr
    assert not [x for x in ("gramc.adp", "jinja2", "xopen") if x in result.stderr]
