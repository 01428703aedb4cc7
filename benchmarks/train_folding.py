"""Estimate the shipped parameters of G1, G5 and G6 from the structures of Rfam's seeds."""

import json
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from gramc.adp import Evaluation, Grammar, Term, replay
from gramc.alphabet import RNA, SKIPPED, Floats
from gramc.compiler.derivations import Deriver, Request
from gramc.compiler.hints import Hints
from gramc.compiler.program import Constrained, Program
from gramc.family import consensus, folding
from gramc.family.labels import marks_of_structure, structure_labels
from gramc.formats.files import read_text
from gramc.formats.stockholm import parse_stockholm

_CANONICAL = ("AU", "UA", "CG", "GC", "GU", "UG")
_ROWS_PER_FAMILY = 3
_ROUNDS = {"g1": 6, "g5": 1, "g6": 1}  # Only G1 has more than one parse of a structure.


def structures(folder: Path, held_out: bool, longest: int = 300) -> Iterator[tuple[str, str]]:
    """Yield a few members of each family with pairs, and the consensus pairs that they can form.

    Families whose number is a multiple of five are held out from training.
    """
    for path in sorted(folder.glob("seeds/RF*.sto")):
        if (int(path.stem[2:]) % 5 == 0) != held_out:
            continue
        (alignment,) = parse_stockholm(read_text(path), str(path))
        partners = consensus.partners(alignment.columns["SS_cons"])
        rows = list(alignment.codes)
        for row in random.Random(0).sample(rows, min(_ROWS_PER_FAMILY, len(rows))):
            present = row != SKIPPED
            text, place = RNA.decode(row[present]), np.cumsum(present) - 1
            marks = ["."] * len(text)
            for i, j in enumerate(partners):
                if j is None or not (present[i] and present[j]) or place[j] - place[i] <= 3:
                    continue
                if text[place[i]] + text[place[j]] in _CANONICAL:
                    marks[place[i]], marks[place[j]] = "()"
            if "(" in marks and len(text) <= longest and set(text) <= set(RNA.residues):
                yield text, "".join(marks)


class Tally(Evaluation):
    """Counts the rules and residues of the parses that it evaluates, from a pseudocount of one."""

    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self.rules = np.ones(len(grammar.numbered))
        self.emitted: dict[int, Floats] = {1: np.ones(4), 2: np.ones((4, 4))}

    def apply(self, rule: int, body: Term, leaves: Sequence[Any]) -> None:
        self.rules[rule] += 1
        if codes := tuple(RNA.residues.index(x) for x in leaves if x):
            self.emitted[len(codes)][codes] += 1

    def probabilities(self) -> dict[str, Any]:
        shares = [self.rules[x] / self.rules[x].sum() for x in self.grammar.numbers.values()]
        single, pair = (table / table.sum() for table in self.emitted.values())
        found = {"rules": np.concatenate(shares), "single": single, "pair": pair}
        return {key: [float(f"{x:.5g}") for x in values.ravel()] for key, values in found.items()}


def train(grammar: Grammar, examples: list[tuple[str, str]], rounds: int) -> dict[str, Any]:
    """Stochastic EM: draw a parse of each known structure, count, and repeat."""
    texts = [text for text, _ in examples]
    plain, marks = RNA.encode(texts), marks_of_structure("".join(x for _, x in examples))
    batch = Constrained(plain.codes, plain.offsets, marks, marks)
    labels, tally = structure_labels(grammar, folding.CAN), Tally(grammar)
    for seed in range(rounds):
        deriver = Deriver(
            Program(folding.weigh(grammar, tally.probabilities()), hints=Hints(labels))
        )
        tally = Tally(grammar)
        for text, (rules,) in zip(texts, deriver.rules(batch, Request(1, seed))[1], strict=True):
            replay(grammar, tally, text, rules.tolist())
    return tally.probabilities()


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    examples = list(structures(folder, held_out=False))
    trained = {name: train(x, examples, _ROUNDS[name]) for name, x in folding.GRAMMARS.items()}
    lines = [f' "{name}": {json.dumps(each)}' for name, each in trained.items()]
    folding.PARAMETERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"Trained on {len(examples):,} structures.")


if __name__ == "__main__":
    main()
