"""Giegerich and Höner zu Siederdissen's tables and theorems, and what they left open."""

import random
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np

import gramc
from benchmarks.harness import (
    Data,
    Row,
    call,
    cmemit,
    model_columns,
    print_machine,
    print_table,
    seed_members,
)
from benchmarks.train_folding import structures
from gramc.alphabet import RNA
from gramc.ambiguity import check_semantics
from gramc.family import consensus, folding
from gramc.family.canonical import CAN_ALIGN, CANONICAL, Meaning
from gramc.family.prototypes import G5M
from gramc.tasks.fold import grammar_folder

SYNOPSIS = ("RF00163", "RF01380")
IDENTITIES = (0, 50, 60, 70, 80, 90, 101)
SEARCHED: tuple[Meaning, ...] = ("structure", "trace")


def search_spaces(models: dict[str, gramc.Model]) -> Iterator[Row]:
    for accession, lengths in [(x, (12, 31)) for x in SYNOPSIS] + [
        (x, (10, 20)) for x in ("RF00161", "RF00384")
    ]:
        model = models[accession]
        for n in lengths:
            counts = [model.count(n, of=x) for x in ("structures", "traces", "alignments")]
            yield (
                accession,
                n,
                *(f"{x:,}" for x in counts),
                "yes" if model.count(n) == counts[-1] else "no",
            )


def sizes(models: dict[str, gramc.Model]) -> Iterator[Row]:
    for accession in SYNOPSIS:
        rfam = models[accession]
        own = [
            gramc.build(consensus=rfam.consensus, semantics=x, prototype="g5")
            for x in ("alignment", "trace")
        ]
        yield accession, *("{rules} / {nonterminals}".format(**x.summary()) for x in (rfam, *own))


def verdicts(models: Iterable[gramc.Model], semantics: Meaning) -> str:
    counts = Counter(model.check(semantics).verdict for model in models)
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.items())


def theorems(models: dict[str, gramc.Model]) -> Iterator[Row]:
    for name, grammar in folding.GRAMMARS.items():
        yield "", f"{name.upper()}, structures", check_semantics(grammar, folding.CAN).verdict
    yield 2, "G5M, whose alignments are traces", check_semantics(G5M, CAN_ALIGN).verdict
    generated = [
        gramc.build(consensus=model.consensus, prototype="g5") for model in models.values()
    ]
    yield 3, "Models generated from G5M, traces", verdicts(generated, "trace")
    yield 4, "Rfam's models, structures", verdicts(models.values(), "structure")
    yield 5, "Rfam's models, alignments", verdicts(models.values(), "alignment")
    yield 6, "Rfam's models, traces", verdicts(models.values(), "trace")


def costs(models: dict[str, gramc.Model], data: Data) -> Iterator[Row]:
    trna = gramc.load(data.family("RF00005").model)
    slowest = max(call(partial(x.count, 100, of="structures"), 1) for x in [*models.values(), trna])
    yield (
        "Counting structures at n = 100, slowest of the 30 families and tRNA",
        f"{slowest * 1e3:.0f} ms",
    )
    sample = [gramc.load(family.model) for family in data.families(0)[:100]]
    for semantics in CANONICAL:
        median = statistics.median(call(partial(x.check, semantics), 1) for x in sample)
        yield (
            f"Checking the {semantics} semantics, median of 100 Rfam models",
            f"{median * 1e3:.0f} ms",
        )
    batch = RNA.encode(["".join(random.Random(0).choices("ACGU", k=1000))])
    scalar, vector = (
        call(partial(grammar_folder("g6", x).fold, batch, 0, 1)) for x in ("scalar", None)
    )
    yield (
        "Folding 1,000 bases with G6: scalar C, vectorised",
        f"{scalar:.2f} s, {vector:.3f} s: {scalar / vector:.1f}x",
    )


def proofs(data: Data, models: dict[str, gramc.Model]) -> Iterator[Row]:
    seeds = {x: data.folder / "seeds" / f"{x}.sto" for x in models}
    small = [x.model for x in data.families(1) if model_columns(x.model) <= 70][:60]
    paths = [data.folder / "paper" / "models" / f"{x}.cm" for x in models] + small
    workloads = {
        "Seed members of the paper's families": [
            (models[x], seed_members(path)) for x, path in seeds.items() if path.exists()
        ],
        "Emitted by those and 60 more models of up to 70 columns": [
            (gramc.load(x), cmemit(x, 20)) for x in paths
        ],
    }
    for label, work in workloads.items():
        for semantics in SEARCHED:
            start = time.perf_counter()
            folds = [
                x for model, texts in work for x in model.fold(texts, semantics=semantics, cpu=1)
            ]
            each = (time.perf_counter() - start) / len(folds)
            proven = sum(x is not None and x.proven for x in folds) / len(folds)
            yield label, semantics, f"{len(folds):,}", f"{proven:.1%}", f"{each * 1e3:.1f} ms"


def outcomes(folds: list[gramc.Fold | None]) -> tuple[float, float]:
    """Return the shares where the best parse is certainly beaten, and where that stays open."""
    beaten = sum(x is not None and not x.of_best_parse for x in folds)
    open_ = sum(x is not None and x.of_best_parse and not x.proven for x in folds)
    return beaten / len(folds), open_ / len(folds)


def pairs(structure: str) -> set[tuple[int, int | None]]:
    return {(i, j) for i, j in enumerate(consensus.partners(structure)) if j is not None and i < j}


def plain_grammars(data: Data) -> Iterator[Row]:
    examples = list(structures(data.folder, held_out=True, longest=100))
    examples = random.Random(0).sample(examples, min(200, len(examples)))
    known = [pairs(structure) for _, structure in examples]
    for name in folding.GRAMMARS:
        folds = grammar_folder(name).fold(RNA.encode([text for text, _ in examples]), 0.5, None)
        found = [pairs(fold.structure if fold else "") for fold in folds]
        right = sum(len(one & other) for one, other in zip(found, known, strict=True))
        accuracy = (right / max(1, sum(map(len, each))) for each in (known, found))
        yield name.upper(), len(examples), *(f"{x:.0%}" for x in (*outcomes(folds), *accuracy))


def by_identity(data: Data, plot: Path | None) -> Iterator[Row]:
    """Identity is the share of columns that the best parse fills with their consensus letter."""
    bins: dict[int, dict[Meaning, list[gramc.Fold | None]]] = {}
    for family in [x for x in data.families(2) if model_columns(x.model) <= 100][:150]:
        model = gramc.load(family.model)
        texts = seed_members(family.seed)[:10] + cmemit(family.model, 10)
        letters = "-" + model.annotation.residues.upper()
        found = {x: model.fold(texts, semantics=x) for x in SEARCHED}
        for k, best in enumerate(model.fold(texts, semantics="alignment")):
            assert best is not None
            assert best.columns is not None
            same = sum(letters[c] == x for c, x in zip(best.columns, best.sequence, strict=True))
            place = int(np.searchsorted(IDENTITIES, 100 * same / len(model.consensus), "right"))
            for semantics in SEARCHED:
                bins.setdefault(place, {}).setdefault(semantics, []).append(found[semantics][k])
    labels = [f"{IDENTITIES[k - 1]} to {min(IDENTITIES[k], 100)} %" for k in sorted(bins)]
    shares = {x: [outcomes(bins[k][x]) for k in sorted(bins)] for x in SEARCHED}
    for row, (label, k) in enumerate(zip(labels, sorted(bins), strict=True)):
        yield label, len(bins[k]["trace"]), *(f"{y:.1%}" for x in SEARCHED for y in shares[x][row])
    if plot:
        draw(plot, labels, {x: [100 * beaten for beaten, _ in each] for x, each in shares.items()})


def draw(path: Path, labels: list[str], lines: dict[Meaning, list[float]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for semantics, values in lines.items():
        axes.plot(labels, values, marker="o", label=f"not the most likely {semantics}")
    axes.set(xlabel="Identity to the consensus", ylabel="Infernal's best parses (%)", ylim=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--plot", type=click.Path(path_type=Path), help="Draw the figure into this file.")
@click.option(
    "--only", multiple=True, help="spaces, sizes, theorems, costs, proofs, plain or identity"
)
def main(folder: Path, plot: Path | None, only: tuple[str, ...]) -> None:
    print_machine()
    models = {path.stem: gramc.load(path) for path in sorted(folder.glob("paper/models/*.cm"))}
    with tempfile.TemporaryDirectory() as scratch:
        data = Data(folder, Path(scratch))
        tables = {
            "spaces": (
                ["Family", "n", "Structures", "Traces", "Alignments", "Equals Rfam's parses"],
                search_spaces(models),
            ),
            "sizes": (
                ["Rules / nonterminals", "Rfam", "G5, alignment", "G5, trace"],
                sizes(models),
            ),
            "theorems": (["Theorem", "Grammar and semantics", "Verdict"], theorems(models)),
            "costs": (["Task", "Time"], costs(models, data)),
            "proofs": (
                ["Sequences", "Semantics", "Number", "Proven", "Mean time"],
                proofs(data, models),
            ),
            "plain": (
                [
                    "Grammar",
                    "Sequences",
                    "Best parse beaten",
                    "Undecided",
                    "Pairs found",
                    "Predicted pairs right",
                ],
                plain_grammars(data),
            ),
            "identity": (
                [
                    "Identity",
                    "Sequences",
                    "Structure beaten",
                    "Undecided",
                    "Trace beaten",
                    "Undecided",
                ],
                by_identity(data, plot),
            ),
        }
        for key in only or tables:
            print_table(*tables[key])


if __name__ == "__main__":
    main()
