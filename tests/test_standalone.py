import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import require
from generators import random_sequence
from peer import run, write_fasta

import gramc

WARNINGS = "-Wall -Wextra -Wpedantic -Wshadow -Werror -std=c11"


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-O2 -march=native"),
        ("gcc", "-O1 -fsanitize=address,undefined -fno-sanitize-recover=all"),
        ("clang", "-O2 -march=native"),
    ],
)
def test_emitted_c_scores_as_gramc_does(examples, tmp_path, compiler, flags):
    require(shutil.which(compiler) and shutil.which("make"), f"needs {compiler} and make")
    model = gramc.build(examples / "junction.sto")
    model.emit_c(tmp_path)
    run("make", "-s", "-C", tmp_path, f"CC={compiler}", f"CFLAGS={flags} {WARNINGS}")
    rng = np.random.default_rng(0)
    sequences = model.emit(3, seed=1) + [random_sequence(rng, n, 0.05) for n in (0, 1, 16, 400)]
    fasta = write_fasta(tmp_path / "queries.fa", sequences)
    for algebra in "cyk", "inside":
        header, *rows = run(tmp_path / "score", "--algebra", algebra, fasta).splitlines()
        assert header == "name\tlength\tbits"
        scores = [float(row.split("\t")[2]) for row in rows]
        np.testing.assert_allclose(scores, model.score(sequences, algebra=algebra), atol=1e-3)
    fasta.write_text(">protein\nMKE\n")
    with pytest.raises(subprocess.CalledProcessError):
        run(tmp_path / "score", fasta)


def test_a_models_text_never_becomes_c(tmp_path):
    document = json.loads((Path(__file__).parent / "data" / "version1.gramc").read_text())
    hostile = '*/ intruder"); \\\n#include <intruder>'
    document["models"][0].update(name=hostile, description=hostile, prototype=hostile)
    (tmp_path / "model").write_text(json.dumps(document))
    gramc.load(tmp_path / "model").emit_c(tmp_path / "c")
    assert not [path for path in (tmp_path / "c").iterdir() if "intruder" in path.read_text()]

    document["models"][0]["nonterminals"][0][0] = hostile
    (tmp_path / "model").write_text(json.dumps(document))
    with pytest.raises(gramc.InputError, match="not a name of letters and digits"):
        gramc.load(tmp_path / "model")
