"""A gene finder for bacteria: python -m examples.genes GENOME.fa"""

import re
import sys
from pathlib import Path

import numpy as np
import pyrodigal

import gramc
from examples import data
from gramc.adp import BASE, Algebra, Distribution, Grammar, Letter, Weight, Weights, f, nonterminals

Gene = tuple[int, int, int]  # its first position, the one after its last, and its strand

between, forward, reverse = nonterminals("between", "forward", "reverse")
a = b = c = BASE
GENES = Grammar(
    between,
    {
        between: [f.base(a, between), f.start(a, b, c, forward), f.pots(a, b, c, reverse), f.end()],
        forward: [f.codon(a, b, c, forward), f.stop(a, b, c, between)],
        reverse: [f.nodoc(a, b, c, reverse), f.trats(a, b, c, between)],
    },
)
LABELS = Algebra(
    end=lambda: "",
    base=lambda a, rest: "." + rest,
    start=lambda a, b, c, rest: "[>>" + rest,
    codon=lambda a, b, c, rest: ">>>" + rest,
    stop=lambda a, b, c, rest: ">>]" + rest,
    pots=lambda a, b, c, rest: "{<<" + rest,
    nodoc=lambda a, b, c, rest: "<<<" + rest,
    trats=lambda a, b, c, rest: "<<}" + rest,
)


def codons(*listed: str) -> np.ndarray:
    table = np.zeros((4, 4, 4))
    table[tuple(gramc.DNA.encode(listed).codes.reshape(-1, 3).T)] = 1
    return table


def gene_finder(order: int) -> gramc.GrammarModel:
    """The reverse strand reads the same tables backwards, through complements."""
    start = Distribution("start", codons("ATG", "GTG", "TTG"), joint=3)
    stop = Distribution("stop", codons("TAA", "TAG", "TGA"), joint=3)
    sense = Weights("sense", 1 - codons("TAA", "TAG", "TGA"))
    coding = Distribution("coding", np.ones((3, *[4] * order, 4)))
    other = Distribution("other", np.ones([4] * (order + 1)))

    def codon(strand: int, *letters: Letter) -> Weight:
        weight = sense[letters]
        for phase, x in enumerate(letters):
            weight *= coding[phase, *[x - strand * k for k in range(order, 0, -1)], x]
        return weight

    scores = Algebra(
        end=lambda: 1,
        base=lambda a, rest: other[*a.before(order), a] * rest,
        start=lambda a, b, c, rest: start[a, b, c] * rest,
        codon=lambda a, b, c, rest: codon(1, a, b, c) * rest,
        stop=lambda a, b, c, rest: stop[a, b, c] * rest,
        pots=lambda a, b, c, rest: stop[~c, ~b, ~a] * rest,
        nodoc=lambda a, b, c, rest: codon(-1, ~c, ~b, ~a) * rest,
        trats=lambda a, b, c, rest: start[~c, ~b, ~a] * rest,
    )
    return gramc.compile(GENES, scores, gramc.DNA, labels=LABELS)


def labels_of(genes: list[Gene], length: int) -> str:
    """The model's genes cannot overlap, so where one does, the rest of it is left unknown."""
    text, free = "", 0
    for first, end, strand in genes:
        marks = "[>]" if strand > 0 else "{<}"
        whole = marks[0] + marks[1] * (end - first - 2) + marks[2]
        text += "." * (first - free) + whole if first >= free else "?" * (end - free)
        free = max(free, end)
    return text.ljust(length, "?")


def find_genes(model: gramc.GrammarModel, sequence: str) -> list[Gene]:
    found = re.finditer(r"\[>+\]|\{<+\}", model.best(sequence)[0].text)
    return [(*x.span(), 1 if x[0][0] == "[" else -1) for x in found]


def prodigal(sequence: str) -> list[Gene]:
    finder = pyrodigal.GeneFinder(closed=True)
    finder.train(sequence)
    return [(gene.begin - 1, gene.end, gene.strand) for gene in finder.find_genes(sequence)]


def evaluate(sequence: str, calls: list[Gene]) -> dict[str, dict[str, float]]:
    """Train on the calls in the first half, and compare with those in the second."""
    half, figures = len(sequence) // 2, {}
    labels = labels_of([gene for gene in calls if gene[1] <= half], half)
    wanted = {(first - half, end - half, strand) for first, end, strand in calls if first >= half}
    for order in 0, 5:
        model = gene_finder(order)
        model.fit(sequence[:half], labels=labels, iterations=3, pseudocount=1)
        found = set(find_genes(model, sequence[half:]))
        ours, theirs = (
            {(x[1] if x[2] > 0 else x[0], x[2]) for x in each} for each in (found, wanted)
        )
        figures[f"order {order}"] = {
            "sensitivity": len(ours & theirs) / len(theirs),
            "precision": len(ours & theirs) / max(len(ours), 1),
            "both ends": len(found & wanted) / len(wanted),
            "of": len(wanted),
        }
    return figures


if __name__ == "__main__":
    genome = data.genome(Path(sys.argv[1]))
    data.report(evaluate(genome, prodigal(genome)))
