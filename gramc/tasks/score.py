"""Scores for a whole FASTA file, as a table."""

from collections.abc import Sequence
from typing import TextIO

from gramc.compiler.program import Program
from gramc.compiler.semirings import CYK, INSIDE, Semiring
from gramc.errors import LimitError, option
from gramc.formats.fasta import Records, read_fasta
from gramc.formats.files import Source, source_name


def semirings(algebra: str) -> Sequence[Semiring]:
    return option("algebra", algebra, {"cyk": CYK, "inside": INSIDE})


def read_checked(program: Program, source: Source, ladder: Sequence[Semiring]) -> list[Records]:
    """Read a whole file, so that a mistake in it, or a sequence too long, stops the job at once."""
    blocks = [block for block in read_fasta(source) if block.names]
    for block in blocks:
        lengths = block.sequences.lengths
        try:
            program.check_size(int(lengths.max()), ladder)
        except LimitError as error:
            name = block.names[lengths.argmax()]
            raise LimitError(f"{source_name(source)}, {name}: {error}") from None
    return blocks


def write_scores(
    program: Program, source: Source, algebra: str, cpu: int | None, file: TextIO
) -> None:
    ladder = semirings(algebra)
    header = "name\tlength\tbits\n"
    for block in read_checked(program, source, ladder):
        cells: list[object] = [None] * (3 * len(block.names))
        cells[0::3] = block.names
        cells[1::3] = block.sequences.lengths.tolist()
        cells[2::3] = program.score(block.sequences, ladder, cpu).tolist()
        file.write(header + "%s\t%d\t%.3f\n" * len(block.names) % tuple(cells))
        header = ""
    file.write(header)
