"""FASTA, read a block of records at a time: a short sequence is scored in under a microsecond."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from gramc.alphabet import RNA, Alphabet, Batch, Integers
from gramc.errors import InputError, LimitError
from gramc.formats.files import Source, excerpt, read_blocks, source_name

MAX_HEADER = 10_000_000  # characters

# Files that were joined may each have a byte-order mark.
_HEADER = re.compile(r"\n[ \t\ufeff]*>[ \t]*(\S*)([^\n]*)")
_MAY_BE_HEADER = re.compile(r"\n[ \t\ufeff]*(>|\Z)")
_OTHER_FORMATS = {"LOCUS ": "GenBank", "ID   ": "EMBL", "@": "FASTQ", "# STOCKHOLM": "Stockholm"}
_BLOCK = 1 << 22  # Records are handed on once they have taken this many characters.
_CHUNK = 1 << 16  # Text is read in pieces whose copies stay in the processor's cache.
_QUOTED = 100  # Enough text for `excerpt`.
_LINE_WIDTH = 60


@dataclass(frozen=True)
class Records:
    names: list[str]
    descriptions: list[str]  # with the white space that follows the name
    sequences: Batch


@dataclass
class _Growing:
    """Records whose last one may go on. The codes grow in place, and are never copied."""

    names: list[str] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)
    starts: list[Integers] = field(default_factory=list)
    codes: bytearray = field(default_factory=bytearray)
    characters: int = 0

    def add(self, names: list[str], descriptions: list[str], sequences: Batch) -> None:
        self.names += names
        self.descriptions += descriptions
        self.starts.append(sequences.offsets[:-1] + len(self.codes))
        self.codes += sequences.codes.data

    def finish(self) -> Records:
        offsets = np.concatenate([*self.starts, [len(self.codes)]])
        codes = np.frombuffer(self.codes, np.uint8)
        return Records(self.names, self.descriptions, Batch(codes, offsets))


def read_fasta(
    source: Source, alphabet: Alphabet = RNA, check: Callable[[int], object] = int
) -> Iterator[Records]:
    """Yield a file's records in blocks. Gaps are dropped, and names need not be unique.

    `check` hears a long record's length as it grows, and may end the reading with a LimitError.
    """
    block = _Growing()
    for parts, sequences, characters in _pieces(source, alphabet):
        block.codes += sequences[0].data
        if block.names:
            try:
                check(len(block.codes) - int(block.starts[-1][-1]))
            except LimitError as error:
                raise LimitError(f"{source_name(source)}, {block.names[-1]}: {error}") from None
        if len(parts) > 1:
            if block.names and block.characters >= _BLOCK:
                yield block.finish()
                block = _Growing()
            block.add(parts[1::3], parts[2::3], sequences.slice(1, len(sequences)))
        block.characters += characters
    yield block.finish()


def stream_fasta(source: Source, alphabet: Alphabet = RNA) -> Iterator[Batch]:
    """Yield a file's residues in small pieces, however long its records are.

    Each piece's first sequence, which may be empty, continues the last piece's last.
    """
    return (sequences for _, sequences, _ in _pieces(source, alphabet))


def _pieces(source: Source, alphabet: Alphabet) -> Iterator[tuple[list[str], Batch, int]]:
    """Yield each piece of text split at its headers, its sequences, and its size."""
    name, line, begun = source_name(source), 0, False
    pieces = _whole_headers(read_blocks(source, _CHUNK))
    for text in pieces:
        if len(text) > MAX_HEADER + 1 and "\n" not in text[1 : MAX_HEADER + 2]:
            raise LimitError(
                f"{name}, line {line + 1}: the header is too long; "
                f"the limit is {MAX_HEADER:,} characters"
            )
        parts = _HEADER.split(text) if ">" in text else [text]
        if not begun:
            parts[0], begun = _blank_lines(text, pieces, name, line), len(parts) > 1
        yield parts, _encode(parts, name, line, alphabet), len(text)
        # This is three times as fast as str.count.
        characters = np.frombuffer(text.encode("ascii", "replace"), np.uint8)
        line += int(np.count_nonzero(characters == ord("\n")))


def _whole_headers(chunks: Iterable[str]) -> Iterator[str]:
    """Cut text anywhere but in a header line, which keeps the newline before it."""
    held = ["\n"]
    for chunk in chunks:
        if held and held[0] != "\n" and "\n" not in chunk:
            held.append(chunk)
            if (len(held) - 2) * _CHUNK > MAX_HEADER:
                break  # It may never end, and what there is will be refused.
            continue
        text, held = "".join([*held, chunk]), []
        if last := _MAY_BE_HEADER.match(text, max(text.rfind("\n"), 0)):
            text, held = text[: last.start()], [text[last.start() :] if last[1] else "\n"]
        yield text
    yield "".join(held)


def _blank_lines(text: str, following: Iterator[str], source: str, line: int) -> str:
    """Return the newlines before the file's first header, and refuse anything but white space."""
    before = _HEADER.split(text, maxsplit=1)[0]
    if not (stray := before.lstrip()):
        return "\n" * before.count("\n")
    line += before.removesuffix(stray).count("\n")
    text = text.lstrip()
    while len(text) < _QUOTED and (more := next(following, None)) is not None:
        text += more
    found = excerpt(_HEADER.split(text, maxsplit=1)[0])
    for start, kind in _OTHER_FORMATS.items():
        found += f"; convert {kind} to FASTA first" * text.startswith(start)
    raise InputError(f"expected a FASTA header starting with '>', found {found}").at(source, line)


def _encode(parts: list[str], source: str, line: int, alphabet: Alphabet) -> Batch:
    """Encode the text before a piece's first header, and after each. The first mistake is named."""
    names, bodies = parts[1::3], parts[0::3]

    def place(body: int, character: int) -> str:
        before = [*bodies[:body], bodies[body][:character]]
        number = line + body + "".join(before).count("\n")
        return f"{source}, line {number}"

    if "" in names:
        unnamed = names.index("") + 1
        alphabet.encode(bodies[:unnamed], place)
        raise InputError("the header has no name").at(place(unnamed, 0))
    return alphabet.encode(bodies, place)


def fasta_text(name: str, sequence: str) -> str:
    lines = (sequence[k : k + _LINE_WIDTH] + "\n" for k in range(0, len(sequence), _LINE_WIDTH))
    return f">{name}\n{''.join(lines)}"
