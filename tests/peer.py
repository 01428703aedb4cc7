"""Running Infernal, and reading what it writes."""

import subprocess

import numpy as np


def run(*command):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=True
    ).stdout


def write_fasta(path, sequences):
    path.write_text("".join(f">s{k}\n{x}\n" for k, x in enumerate(sequences)))
    return path


def cmemit(model, count, seed=1):
    records = run("cmemit", "-N", count, "--seed", seed, model).split(">")[1:]
    return ["".join(record.split("\n")[1:]) for record in records]


def cmalign_scores(model, fasta, *options):
    table = fasta.with_suffix(".scores")
    run(
        "cmalign",
        "--cpu",
        0,
        *["--nonbanded"] * ("--hbanded" not in options),
        "--sfile",
        table,
        *options,
        model,
        fasta,
    )
    rows = [line.split() for line in table.read_text().splitlines() if not line.startswith("#")]
    return np.array([float(row[6]) for row in rows])


def sized_models(rfam):
    for path in sorted((rfam / "models").glob("*.cm")):
        with path.open() as file:
            yield next(int(line.split()[1]) for line in file if line.startswith("CLEN")), path
