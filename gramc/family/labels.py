"""Labels for the residues of a parse that together say what it means under a semantics."""

import numpy as np
from numpy.typing import NDArray

from gramc.adp import Algebra, Call, Grammar, Term, Terminal
from gramc.family import consensus
from gramc.family.canonical import INSERTION, Meaning
from gramc.family.signature import COLUMNS, CONSUMING
from gramc.formats.hits import INSERTED, KINDS, MATCHED, label

_MARKS = "(.)"


def structure_labels(grammar: Grammar, dot_bracket: Algebra) -> list[list[int]]:
    """Label each terminal with its mark under an algebra that writes structures."""
    found = []
    for number, ((_, body), symbols) in enumerate(
        zip(grammar.numbered, grammar.symbols, strict=True)
    ):
        leaves = ["N" if isinstance(symbol, Terminal) else "" for symbol in symbols]
        found.append(list(map(_MARKS.index, dot_bracket.apply(number, body, leaves))))
    return found


def column_labels(grammar: Grammar, semantics: Meaning) -> list[list[int]]:
    """A trace does not place insertions among deleted columns, so it has them all in gap 0."""

    def labels(body: Term) -> list[int]:
        if not isinstance(body, Call):
            return []
        spelt = COLUMNS[body.function].replace("_", "")
        if spelt == INSERTION:
            return [label(body.columns[0] - 1 if semantics == "alignment" else 0, INSERTED)]
        return [
            label(c, MATCHED) for x, c in zip(spelt, body.columns, strict=False) if x in CONSUMING
        ]

    return [labels(body) for _, body in grammar.numbered]


def structure_of_marks(labels: NDArray[np.int32]) -> str:
    return np.frombuffer(_MARKS.encode(), np.uint8)[labels].tobytes().decode()


def marks_of_structure(structure: str) -> NDArray[np.int32]:
    return np.array(list(map(_MARKS.index, structure)), np.int32)


class ColumnReader:
    """Turns the labels of `column_labels` into what they say."""

    def __init__(self, structure: str) -> None:
        partners = consensus.partners(structure)
        self.partner = np.array([0] + [0 if j is None else j + 1 for j in partners])

    def columns(self, labels: NDArray[np.int32]) -> NDArray[np.int32]:
        """Return each residue's column from one, or zero if it is inserted."""
        return np.where(labels % KINDS == MATCHED, labels // KINDS, 0).astype(np.int32)

    def structure(self, labels: NDArray[np.int32]) -> str:
        columns = self.columns(labels)
        matched = np.zeros(len(self.partner), bool)
        matched[columns], matched[0] = True, False
        partners = self.partner[columns]
        return structure_of_marks(np.where(matched[partners], 2 * (partners < columns), 1))
