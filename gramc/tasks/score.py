"""Scores for sequences, and for a whole FASTA file as a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TextIO

from gramc.alphabet import Batch, Floats
from gramc.compiler.program import Program
from gramc.compiler.semirings import CYK, INSIDE, Semiring
from gramc.errors import LimitError, option
from gramc.formats.family import Family
from gramc.formats.fasta import Records
from gramc.formats.files import Source, source_name
from gramc.tasks.reading import read_whole_sequences

if TYPE_CHECKING:
    from gramc.family.background import Background

_HELD = 1 << 28  # bytes. Reading a file twice can cost as much as scoring it.


def semirings(algebra: str) -> Sequence[Semiring]:
    return option("algebra", algebra, {"cyk": CYK, "inside": INSIDE})


def read_checked(program: Program, source: Source, ladder: Sequence[Semiring]) -> Iterator[Records]:
    """Read a whole file, so that a mistake in it, or a sequence too long, stops the job at once."""

    def checked(block: Records) -> Records:
        lengths = block.sequences.lengths
        try:
            program.check_size(int(lengths.max()), ladder)
        except LimitError as error:
            name = block.names[lengths.argmax()]
            raise LimitError(f"{source_name(source)}, {name}: {error}") from None
        return block

    return read_whole_sequences(source, checked, _HELD)


class Scoring:
    """A family's program under one algebra, against its own background or another."""

    def __init__(
        self,
        family: Family,
        program: Program,
        algebra: str,
        background: Background | Source | None = None,
    ) -> None:
        self.program, self.ladder, self.null = program, semirings(algebra), family.background
        self.background = None if background is None else _loaded(background)

    def score(self, batch: Batch, cpu: int | None) -> Floats:
        bits = self.program.score(batch, self.ladder, cpu)
        # Every parse emits each residue once, so a change of background moves all of them alike.
        return bits + self.background.corrections(batch, self.null) if self.background else bits

    def write(self, source: Source, cpu: int | None, file: TextIO) -> None:
        header = "name\tlength\tbits\n"
        for block in read_checked(self.program, source, self.ladder):
            cells: list[object] = [None] * (3 * len(block.names))
            cells[0::3] = block.names
            cells[1::3] = block.sequences.lengths.tolist()
            cells[2::3] = self.score(block.sequences, cpu).tolist()
            file.write(header + "%s\t%d\t%.3f\n" * len(block.names) % tuple(cells))
            header = ""
        file.write(header)


def _loaded(background: Background | Source) -> Background:
    from gramc.family.background import Background

    return background if isinstance(background, Background) else Background.load(background)
