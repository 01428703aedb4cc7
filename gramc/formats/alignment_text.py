"""Writing a multiple alignment: Stockholm as cmalign lays it out, and the FASTA kinds."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from gramc.formats.fasta import fasta_text

FORMATS = ("stockholm", "pfam", "afa", "a2m", "a3m")

_BLOCK_WIDTH = 200


class Row(NamedTuple):
    name: str
    text: str
    confidence: str | None


@dataclass(frozen=True)
class Printable:
    """An alignment too large to hold: its parts are made anew, in batches, each time."""

    headers: Callable[[], Iterable[tuple[str, str]]]  # each name and description
    rows: Callable[[int, int], Iterable[list[Row]]]  # between two columns
    structure: str
    reference: str
    author: str


def alignment_text(alignment: Printable, kind: str) -> Iterator[str]:
    if kind in ("stockholm", "pfam"):
        return _stockholm(alignment, _BLOCK_WIDTH if kind == "stockholm" else None)
    return _fasta(alignment, kind)


def _fasta(alignment: Printable, kind: str) -> Iterator[str]:
    rows = (row for rows in alignment.rows(0, len(alignment.structure)) for row in rows)
    for (name, description), row in zip(alignment.headers(), rows, strict=True):
        title = f"{name} {description}".rstrip()
        text = row.text if kind == "afa" else row.text.replace(".", "")
        yield f">{title}\n{text}\n" if kind == "a3m" else fasta_text(title, text)


def stockholm_names(names: list[str]) -> list[str]:
    """Number the rows that would be joined with another, or be taken for a mark."""
    uses, digits, distinct = Counter(names), len(str(len(names))), list(names)
    for row, name in enumerate(names):
        if uses[name] > 1 or name.startswith(("#", "//")):
            number = f"{row + 1:0{digits}}|"
            while (name := number + name) in uses:
                pass
            distinct[row] = name
    return distinct


def _stockholm(alignment: Printable, block: int | None) -> Iterator[str]:
    names = stockholm_names([name for name, _ in alignment.headers()])
    longest = max(map(len, names), default=0)
    margin = max(longest + len("#=GR  PP "), len("#=GC SS_cons "))
    yield f"# STOCKHOLM 1.0\n#=GF AU {alignment.author}\n"
    opening = "\n"
    for name, (_, description) in zip(names, alignment.headers(), strict=True):
        if description:
            yield f"{opening}#=GS {name:<{longest}} DE {description}\n"
            opening = ""
    width = len(alignment.structure)
    for first in range(0, width or 1, block or width or 1):
        end, own = min(first + (block or width), width), iter(names)
        yield "\n"
        for rows in alignment.rows(first, end):
            lines = []
            for (_, text, confidence), name in zip(rows, own, strict=False):
                lines.append(f"{name.ljust(margin)}{text}\n")
                if confidence is not None:
                    lines.append(f"#=GR {name.ljust(margin - 9)} PP {confidence}\n")
            yield "".join(lines)
        yield f"{'#=GC SS_cons':<{margin}}{alignment.structure[first:end]}\n"
        yield f"{'#=GC RF':<{margin}}{alignment.reference[first:end]}\n"
    yield "//\n"
