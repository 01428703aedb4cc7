"""Alignment against cmalign: speed, memory and agreement."""

import random
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

import gramc
from benchmarks.harness import (
    GRAMC,
    Data,
    Family,
    Row,
    call,
    model_columns,
    print_machine,
    print_table,
    process,
    seed_members,
    write_fasta,
)

NAMED = {
    "RF00005": "tRNA",
    "RF00001": "5S",
    "RF00010": "RNase P",
    "RF00177": "SSU",
    "RF02541": "LSU",
}
VARIANTS = ((), ("-g", "--notrunc"), ("--cyk",))


class Workload(NamedTuple):
    label: str
    model: Path
    sequences: list[str]


def repeated(pool: list[str], count: int) -> list[str]:
    return (pool * (count // len(pool) + 1))[:count]


def fragments(sequences: list[str], length: int | None = None) -> list[str]:
    """Cut a stretch from each: of this length, or from a third of it to nearly all."""
    rng, found = random.Random(0), []
    for text in sequences:
        size = min(length or rng.randint(len(text) // 3 + 1, len(text)), len(text))
        start = rng.randint(0, len(text) - size)
        found.append(text[start : start + size])
    return found


def workloads(data: Data, seconds: float, shuffle: int) -> Iterator[Workload]:
    families = [data.family(accession) for accession in NAMED]
    for family in families + data.by_size([30, 90, 180, 330], shuffle):
        label = f"{NAMED.get(family.seed.stem, family.seed.stem)} ({model_columns(family.model):,})"
        members = seed_members(family.seed)
        random.Random(0).shuffle(members)
        yield sized(Workload(label, family.model, members), seconds, data.scratch)
        if family.seed.stem == "RF00177":
            amplicons = fragments(5 * members, 250)
            yield sized(
                Workload("SSU, 250-base amplicons", family.model, amplicons), seconds, data.scratch
            )


def sized(work: Workload, seconds: float, scratch: Path) -> Workload:
    """Repeat the sequences until cmalign takes about this long."""
    count = max(2, 3000 // len(work.sequences[0]))
    one, more = (
        process(
            "cmalign",
            "--cpu",
            0,
            work.model,
            write_fasta(scratch / "batch.fa", repeated(work.sequences, n)),
        ).seconds
        for n in (1, 1 + count)
    )
    return work._replace(
        sequences=repeated(work.sequences, round(seconds * count / max(more - one, 0.01)))
    )


def placements(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return each residue's place, as its column or the gap that it is in, and its confidence."""
    lines = [line.split() for line in path.read_text().splitlines() if line]
    rows: dict[str, str] = {}
    for *key, text in lines:
        if key and key[0] not in ("#", "#=GF", "#=GS"):
            rows[" ".join(key)] = rows.get(" ".join(key), "") + text
    matched = ~np.isin(list(rows["#=GC RF"]), list(".~"))
    places, found, digits = 2 * np.cumsum(matched) + ~matched, [], []
    for name, text in rows.items():
        if not name.startswith("#"):
            present = np.char.isalpha(list(text))
            found.append(places[present])
            digits += ["0123456789*".index(x) for x in rows[f"#=GR {name} PP"] if x != "."]
    return np.concatenate(found), np.array(digits)


def agreement(ours: Path, peers: Path) -> np.ndarray:
    """Count residues: all, those in the same place, and those whose digits are within one."""
    (places, digits), (peer_places, peer_digits) = placements(ours), placements(peers)
    return np.array(
        [len(places), (places == peer_places).sum(), (abs(digits - peer_digits) <= 1).sum()]
    )


def shares(counts: np.ndarray) -> list[str]:
    return [f"{100 * count / counts[0]:.2f} %" for count in counts[1:]]


def against_cmalign(work: Workload, scratch: Path, variants: bool) -> Row:
    fasta = write_fasta(scratch / "batch.fa", work.sequences)
    ours, peers = scratch / "ours.sto", scratch / "peers.sto"
    cells: list[str] = []
    for options in VARIANTS if variants else VARIANTS[:1]:
        peer = process("cmalign", "--cpu", 0, *options, "-o", peers, work.model, fasta)
        own = process(
            GRAMC, "align", "--cpu", 1, *options, "-o", ours, work.model, fasta, repeats=2
        )
        cells.append(f"{peer.seconds / own.seconds:.1f}x")
        if not options:
            python = call(partial(gramc.load(work.model).align, work.sequences, cpu=1), repeats=2)
            cells[:0] = [
                f"{peer.seconds:.1f} s",
                f"{own.megabytes:.0f} / {peer.megabytes:.0f}",
                *shares(agreement(ours, peers)),
            ]
            cells.append(f"{peer.seconds / python:.1f}x")
    return work.label, f"{len(work.sequences):,}", *cells


def many_families(families: list[Family], scratch: Path) -> Iterator[Row]:
    ours, peers = scratch / "ours.sto", scratch / "peers.sto"
    for label, cut in ("Whole seed members", list), ("Fragments of them", fragments):
        counts = np.zeros(3, int)
        for family in families:
            sequences = cut(seed_members(family.seed)[:10])
            process(
                "cmalign", "-o", peers, family.model, write_fasta(scratch / "batch.fa", sequences)
            )
            gramc.load(family.model).align(sequences).save(ours)
            counts += agreement(ours, peers)
        yield label, f"{counts[0]:,}", *shares(counts)


def scaling(data: Data) -> Iterator[Row]:
    for accession, counts in (
        ("RF00005", (10_000, 100_000)),
        ("RF00010", (2_000,)),
        ("RF00177", (300,)),
    ):
        family = data.family(accession)
        for count in counts:
            fasta = write_fasta(
                data.scratch / "batch.fa", repeated(seed_members(family.seed), count)
            )
            process(
                GRAMC, "align", family.model, write_fasta(data.scratch / "one.fa", ["ACGU" * 9])
            )
            one, two = (process(GRAMC, "align", "--cpu", n, family.model, fasta) for n in (1, 2))
            yield (
                NAMED[accession],
                f"{count:,}",
                f"{one.seconds:.1f} s",
                f"{one.megabytes:.0f} MB",
                f"{one.seconds / two.seconds:.2f}x",
            )


def cold_starts(data: Data) -> Iterator[Row]:
    for accession in "RF00005", "RF00177":
        family, cache = data.family(accession), {"GRAMC_CACHE": str(data.scratch / accession)}
        fasta = write_fasta(data.scratch / "one.fa", seed_members(family.seed)[:1])
        runs = [process(GRAMC, "align", family.model, fasta, env=cache) for _ in range(2)]
        yield (
            NAMED[accession],
            *(f"{x.seconds:.2f} s" for x in (*runs, process("cmalign", family.model, fasta))),
        )


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seconds", default=15.0, help="About how long cmalign takes for each workload.")
@click.option("--shuffle", default=0, help="The seed that picks families.")
@click.option("--default-only", is_flag=True, help="Leave out -g --notrunc and --cyk.")
@click.option(
    "--only", type=click.Choice(["cmalign", "agreement", "scaling", "cold"]), multiple=True
)
def main(
    folder: Path, seconds: float, shuffle: int, default_only: bool, only: tuple[str, ...]
) -> None:
    print_machine()
    with tempfile.TemporaryDirectory() as name:
        data = Data(folder, scratch := Path(name))
        agreeing = ["Same place", "Digit within one"]
        speeds = ["Default", "Default, Python", "`-g --notrunc`", "`--cyk`"][
            : 2 if default_only else 4
        ]
        tables = {
            "cmalign": (
                [
                    "Workload (columns)",
                    "Sequences",
                    "`cmalign`",
                    "MB, ours / its",
                    *agreeing,
                    *speeds,
                ],
                (
                    against_cmalign(x, scratch, not default_only)
                    for x in workloads(data, seconds, shuffle)
                ),
            ),
            "agreement": (
                ["100 random families", "Residues", *agreeing],
                many_families(data.families(shuffle)[:100], scratch),
            ),
            "scaling": (
                ["Family", "Sequences", "One thread", "Peak memory", "Two threads"],
                scaling(data),
            ),
            "cold": (["One sequence", "Empty cache", "Warm", "`cmalign`"], cold_starts(data)),
        }
        for key in only or tables:
            print_table(*tables[key])


if __name__ == "__main__":
    main()
