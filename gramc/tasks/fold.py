"""The most likely structure, trace or alignment of a sequence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, TextIO

from gramc.adp import WeightedGrammar
from gramc.alphabet import Batch
from gramc.ambiguity import Report, check_semantics
from gramc.compiler.derivations import Deriver
from gramc.compiler.hints import Hints, Labels
from gramc.compiler.program import Program
from gramc.compiler.semirings import INSIDE
from gramc.errors import InputError
from gramc.family import folding
from gramc.family.canonical import CAN_STRUCT, Meaning
from gramc.family.check import check
from gramc.family.labels import ColumnReader, column_labels, structure_labels, structure_of_marks
from gramc.formats.family import Family
from gramc.formats.fasta import Records
from gramc.formats.files import Source
from gramc.tasks.labelling import LabelRows, most_probable
from gramc.tasks.score import read_checked

if TYPE_CHECKING:
    from gramc.formats.pictures.svg import Picture

_WRITTEN_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Fold:
    """The best structure, trace or alignment that was found for a sequence."""

    sequence: str
    structure: str  # in dot-bracket notation
    bits: float  # of all the parses with that meaning
    probability: float  # of that meaning, given the sequence
    proven: bool  # whether none is more likely
    of_best_parse: bool  # whether it is what the single best parse means
    # For a trace or an alignment: each residue's column from one, or zero if it is inserted.
    columns: LabelRows | None = field(default=None, repr=False)

    def draw(self, name: str = "") -> Picture:
        """Draw the structure by itself. `Model.draw` shows it on the consensus."""
        from gramc.tasks.draw_folds import draw_plain

        return draw_plain([(name, self)])


class Folder:
    def __init__(
        self,
        weighted: WeightedGrammar,
        labels: Labels,
        ambiguity: Report,
        reader: ColumnReader | None = None,
        instructions: str | None = None,
    ) -> None:
        self.deriver = Deriver(Program(weighted, instructions, Hints(labels)))
        # Only a proof lets the best parse stand for its meaning, whatever the model claims.
        self.unambiguous = ambiguity.verdict == "unambiguous"
        self.reader = reader

    def fold(self, batch: Batch, budget: float, cpu: int | None) -> list[Fold | None]:
        """Return None for a sequence with no parse."""
        if not 0 <= budget < float("inf"):
            raise InputError("the budget must be a number of seconds, from zero up")
        reader, folds = self.reader, list[Fold | None]()
        texts = self.deriver.program.lowered.weighted.alphabet.texts(batch)
        found = most_probable(self.deriver, batch, self.unambiguous, budget, cpu)
        for text, each in zip(texts, found, strict=True):
            if each is None:
                folds.append(None)
            elif reader is None:
                folds.append(Fold(text, structure_of_marks(each.labels), *each[1:]))
            else:
                structure, columns = reader.structure(each.labels), reader.columns(each.labels)
                folds.append(Fold(text, structure, *each[1:], columns))
        return folds

    def read(self, source: Source) -> Iterator[Records]:
        return read_checked(self.deriver.program, source, INSIDE)

    def writing(
        self, blocks: Iterable[Records], budget: float, cpu: int | None, file: TextIO
    ) -> Iterator[tuple[str, Fold | None]]:
        """Write each record's name and sequence, then its structure, score and status.

        Each name and fold is yielded once it has been written.
        """
        alphabet = self.deriver.program.lowered.weighted.alphabet
        for block in blocks:
            for first in range(0, len(block.names), _WRITTEN_AT_ONCE):
                names = block.names[first : first + _WRITTEN_AT_ONCE]
                batch = block.sequences.slice(first, first + len(names))
                folds = self.fold(batch, budget, cpu)
                for name, text, fold in zip(names, alphabet.texts(batch), folds, strict=True):
                    file.write(f">{name}\n{text}\n{self._line(fold, len(text))}\n")
                    yield name, fold

    def _line(self, fold: Fold | None, length: int) -> str:
        if fold is None:
            return f"{'.' * length} {'-inf' if self.reader else 0} impossible"
        score = f"{fold.bits:.3f}" if self.reader else f"{fold.probability:.4g}"
        return f"{fold.structure} {score} {'proven' if fold.proven else 'unproven'}"


def family_folder(family: Family, semantics: Meaning) -> Folder:
    weighted, ambiguity = family.weighted, check(family, semantics)
    if semantics == "structure":
        return Folder(weighted, structure_labels(weighted.grammar, CAN_STRUCT), ambiguity)
    labels = column_labels(weighted.grammar, semantics)
    return Folder(weighted, labels, ambiguity, ColumnReader(family.consensus))


@cache
def grammar_folder(name: str, instructions: str | None = None) -> Folder:
    weighted = folding.folding_grammar(name)
    labels = structure_labels(weighted.grammar, folding.CAN)
    ambiguity = check_semantics(weighted.grammar, folding.CAN)
    return Folder(weighted, labels, ambiguity, None, instructions)
