"""The kernels under AddressSanitizer and UBSan, in processes of their own.

$GRAMC_ISA chooses the instruction set. test_standalone.py does the same for emitted programs.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import require
from fuzzing import USES
from kernel_kinds import KINDS

HERE = Path(__file__).parent


def sanitized(*arguments):
    require(shutil.which("clang"), "needs clang and its sanitizers")
    command = [HERE / "sanitized", sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=HERE, capture_output=True, text=True)


def lines_of(*arguments):
    result = sanitized(*arguments)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout[-100:] + result.stderr
    return [line.split() for line in result.stdout.splitlines()]


@pytest.mark.parametrize("kind", KINDS)
def test_kernels_on_edge_lengths_and_bands(kind):
    ((_, results),) = lines_of("kernel_kinds.py", kind)
    assert int(results) > 10


@pytest.mark.parametrize(
    ("name", "count"), [("cm", 40), ("binary", 40), ("gramc", 40), ("rules", 6), ("consensus", 5)]
)
def test_damaged_models_are_refused_or_safe(name, count, request):
    if name == "binary":
        request.getfixturevalue("infernal")
    served = [int(uses) for _, uses in lines_of("fuzzing.py", name, 0, count)]
    assert len(served) == count
    assert min(served) < max(served) == len(USES)


@pytest.mark.parametrize(
    ("fault", "report"),
    [
        ("batch.offsets[1] += 1", "AddressSanitizer: heap-buffer-overflow"),
        ("batch = Batch(batch.codes, np.frombuffer(bytes(17), int, 2, 1))", "misaligned address"),
    ],
)
def test_a_fault_is_noticed(fault, report):
    result = sanitized(
        "-c",
        "import numpy as np, kernel_kinds\n"
        "from gramc.alphabet import Batch\n"
        "batch = Batch(np.zeros(20, np.uint8), np.array([0, 20]))\n"
        f"{fault}\n"
        "kernel_kinds.built().score(batch)",
    )
    assert result.returncode != 0
    assert report in result.stderr
