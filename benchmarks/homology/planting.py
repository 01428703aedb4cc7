"""Writing a benchmark in rmark-2's layout: train/, genome.fa and positives.tsv, and also test/."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.homology.splits import PARTS, families, split
from gramc.alphabet import RNA, SKIPPED, Batch, Bytes
from gramc.formats.fasta import fasta_text, read_fasta
from gramc.formats.stockholm import Alignment
from gramc.tasks.search.calibrate import random_genome

_RECORDS, _PIECES, _PIECE = 6, 50, 10_000


def stockholm_text(seed: Alignment) -> str:
    letters = np.frombuffer(RNA.letters.encode().ljust(256, b"-"), np.uint8)
    rows = [
        f"{x} {letters[y].tobytes().decode()}" for x, y in zip(seed.names, seed.codes, strict=True)
    ]
    tags = [f"#=GF {tag} {seed.features[tag]}" for tag in ("ID", "AC")]
    structure = f"#=GC SS_cons {seed.columns['SS_cons']}"
    return "\n".join(["# STOCKHOLM 1.0", *tags, *rows, structure, "//\n"])


def background(genomes: Sequence[Bytes], random: np.random.Generator) -> Bytes:
    """Real genomes, read backwards, keep their repeats and hairpins but hold no family member.

    A third of the pieces are simulated instead, which adds GC-rich ones.
    """

    def piece() -> Bytes:
        if random.random() < 1 / 3:
            return random_genome(1, _PIECE, random)
        genome = genomes[int(random.integers(len(genomes)))]
        start = random.integers(len(genome) - _PIECE)
        return genome[start : start + _PIECE][::-1]

    return np.concatenate([piece() for _ in range(_PIECES)])


def write_benchmark(data: Path, part: str, genomes: Sequence[Path], folder: Path) -> None:
    random = np.random.default_rng(PARTS.index(part))
    sources = [np.concatenate([x.sequences.codes for x in read_fasta(path)]) for path in genomes]
    members = []
    for own in filter(None, map(split, families(data, part))):
        for kind, rows in ("train", own.rows(own.trained)), ("test", own.rows(own.tested)):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            (folder / kind / f"{own.accession}.sto").write_text(stockholm_text(rows))
        members += [
            (own.accession, x, y[y != SKIPPED]) for x, y in zip(rows.names, rows.codes, strict=True)
        ]
    order = np.array_split(random.permutation(len(members)), _RECORDS)
    with (folder / "genome.fa").open("w") as genome, (folder / "positives.tsv").open("w") as table:
        print("family", "name", "target", "start", "end", "strand", sep="\t", file=table)
        for number, share in enumerate(order, start=1):
            *spacers, last = np.array_split(background(sources, random), len(share) + 1)
            parts, at = list[Bytes](), 0
            for spacer, (family, name, codes) in zip(
                spacers, (members[k] for k in share), strict=True
            ):
                if (strand := random.choice(["+", "-"])) == "-":
                    codes = RNA.reverse_complement(Batch(codes, np.array([0, len(codes)]))).codes
                parts += spacer, codes
                at += len(spacer) + len(codes)
                place = f"{part}_{number}", at - len(codes) + 1, at, strand
                print(family, name, *place, sep="\t", file=table)
            genome.write(fasta_text(f"{part}_{number}", RNA.decode(np.concatenate([*parts, last]))))
