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
    whole: bool = True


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


def workloads(data: Data, shuffle: int) -> Iterator[Workload]:
    families = [data.family(accession) for accession in NAMED]
    for family in families + data.by_size([30, 90, 180, 330], shuffle):
        label = f"{NAMED.get(family.seed.stem, family.seed.stem)} ({model_columns(family.model):,})"
        members = seed_members(family.seed)
        random.Random(0).shuffle(members)
        yield Workload(label, family.model, members)
        if family.seed.stem == "RF00177":
            yield Workload(
                "SSU, 250-base amplicons", family.model, fragments(5 * members, 250), False
            )


def sized(work: Workload, options: tuple[str, ...], seconds: float, path: Path) -> list[str]:
    """Write as many of the sequences, repeated, as take cmalign about this long."""
    count = max(3, 6000 // len(work.sequences[0]))
    peer = "cmalign", "--cpu", 0, *options, work.model
    one, more = (
        process(*peer, write_fasta(path, repeated(work.sequences, n))).seconds
        for n in (1, 1 + count)
    )
    sequences = repeated(work.sequences, round(seconds * count / max(more - one, 0.01)))
    write_fasta(path, sequences)
    return sequences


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


def against_cmalign(work: Workload, seconds: float, scratch: Path) -> Row:
    fasta, ours, peers = scratch / "batch.fa", scratch / "ours.sto", scratch / "peers.sto"
    cells: list[str] = []
    for options in VARIANTS:
        if "--notrunc" in options and not work.whole:
            cells.append("")
            continue
        sequences = sized(work, options, seconds * (0.5 if options else 1), fasta)
        peer = process("cmalign", "--cpu", 0, *options, "-o", peers, work.model, fasta)
        own = process(
            GRAMC, "align", "--cpu", 1, *options, "-o", ours, work.model, fasta, repeats=2
        )
        if not options:
            memory = f"{own.megabytes:.0f} / {peer.megabytes:.0f}"
            cells += [f"{len(sequences):,}", memory, *shares(agreement(ours, peers))]
            model = gramc.load(work.model)
            model.align(sequences[:1])
            cells.append(f"{peer.seconds / call(partial(model.align, sequences, cpu=1), 1):.1f}x")
        cells.append(f"{peer.seconds / own.seconds:.1f}x")
    return work.label, *cells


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
@click.option(
    "--seconds", default=20.0, help="About how long cmalign takes by default; variants get half."
)
@click.option("--shuffle", default=0, help="The seed that picks families.")
@click.option(
    "--only", type=click.Choice(["cmalign", "agreement", "scaling", "cold"]), multiple=True
)
def main(folder: Path, seconds: float, shuffle: int, only: tuple[str, ...]) -> None:
    print_machine()
    with tempfile.TemporaryDirectory() as name:
        data = Data(folder, scratch := Path(name))
        agreeing = ["Same place", "Digit within one"]
        speeds = ["Default, Python", "Default", "`-g --notrunc`", "`--cyk`"]
        tables = {
            "cmalign": (
                ["Workload (columns)", "Sequences", "MB, ours / its", *agreeing, *speeds],
                (against_cmalign(x, seconds, scratch) for x in workloads(data, shuffle)),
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
