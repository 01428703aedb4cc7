"""FASTA, read a block of records at a time: a short sequence is scored in under a microsecond."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gramc.alphabet import RNA, Alphabet, Batch
from gramc.errors import InputError
from gramc.formats.files import Source, excerpt, read_blocks, source_name

_HEADER = re.compile(r"\n[ \t]*>[ \t]*(\S*)([^\n]*)")
_BLOCK = 1 << 22
_LINE_WIDTH = 60


@dataclass(frozen=True)
class Records:
    names: list[str]
    descriptions: list[str]  # with the white space that follows the name
    sequences: Batch


def read_fasta(source: Source, alphabet: Alphabet = RNA) -> Iterator[Records]:
    """Yield a file's records in blocks. Gaps are dropped, and names need not be unique."""
    line = 0
    for text in _whole_records(read_blocks(source, _BLOCK)):
        yield _parse(text, source_name(source), line, alphabet)
        line += text.count("\n")


def _whole_records(blocks: Iterable[str]) -> Iterator[str]:
    """Cut text between records. Each piece starts with a newline."""
    held = ["\n"]
    for block in blocks:
        if (cut := block.rfind("\n>")) >= 0:
            yield "".join([*held, block[:cut]])
            held, block = [], block[cut:]
        held.append(block)
    yield "".join(held)


def _parse(text: str, source: str, line: int, alphabet: Alphabet) -> Records:
    parts = _HEADER.split(text)
    names, bodies = parts[1::3], parts[3::3]

    def line_of(record: int, character: int) -> int:
        before = [parts[0], *bodies[:record], bodies[record][:character]]
        return line + record + 1 + "".join(before).count("\n")

    if stray := parts[0].lstrip():
        raise InputError(f"expected a FASTA header starting with '>', found {excerpt(stray)}").at(
            source, line + parts[0].removesuffix(stray).count("\n")
        )
    if "" in names:
        raise InputError("the header has no name").at(source, line_of(names.index(""), 0))
    sequences = alphabet.encode(bodies, lambda *place: f"{source}, line {line_of(*place)}")
    return Records(names, parts[2::3], sequences)


def fasta_text(name: str, sequence: str) -> str:
    lines = (sequence[k : k + _LINE_WIDTH] + "\n" for k in range(0, len(sequence), _LINE_WIDTH))
    return f">{name}\n{''.join(lines)}"
