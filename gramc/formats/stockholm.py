"""Stockholm alignments: interleaved or not, one or many to a file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from gramc.alphabet import RNA, Bytes
from gramc.errors import InputError
from gramc.formats.files import excerpt

MAGIC = "# STOCKHOLM"


@dataclass(frozen=True)
class Alignment:
    """`codes` has a row for each sequence, with SKIPPED in gaps."""

    codes: Bytes
    features: dict[str, str]  # the #=GF lines
    columns: dict[str, str]  # the #=GC lines
    source: str
    lines: dict[str, int]  # the line that first gives each feature and column tag
    first_line: int | None = None
    names: list[str] = field(default_factory=list)


@dataclass
class _Track:
    """A row or a #=GC line, in one piece for each block."""

    pieces: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def line_of(self, column: int) -> int:
        for piece, line in zip(self.pieces, self.lines, strict=True):
            if (column := column - len(piece)) < 0:
                return line
        return self.lines[-1]


def parse_stockholm(text: str, source: str) -> Iterator[Alignment]:
    lines = enumerate(text.split("\n"), start=1)
    for number, line in lines:
        if line.lstrip("\ufeff \t").upper().startswith(MAGIC):
            yield _alignment(lines, source, number)
        elif line.strip():
            raise InputError(f"expected '{MAGIC} 1.0', found {excerpt(line)}").at(source, number)


def _alignment(lines: Iterator[tuple[int, str]], source: str, first_line: int) -> Alignment:
    # A name that repeats within a block is another sequence, so rows are keyed by occurrence.
    rows: dict[tuple[str, int], _Track] = {}
    columns: dict[str, _Track] = {}
    features: dict[str, _Track] = {}
    in_block: Counter[str] = Counter()
    number = first_line
    for number, line in lines:
        words = line.split()
        if not words or words[0] == "#=GC":
            in_block.clear()
        match words:
            case ["//"]:
                return _checked(rows, columns, features, source, first_line)
            case ["#=GF", tag, *value]:
                track, piece = features.setdefault(tag, _Track()), " ".join(value)
            case ["#=GC", tag, *value]:
                track, piece = columns.setdefault(tag, _Track()), "".join(value)
            case ["#", "STOCKHOLM", *_]:
                raise InputError("a new alignment starts before '//' ends the last").at(
                    source, number
                )
            case [mark, "STOCKHOLM", *_] if mark.startswith("//"):
                cause = "'//' needs a line to itself; were files joined without a final newline?"
                raise InputError(cause).at(source, number)
            case [name, *value] if not name.startswith("#"):
                in_block[name] += 1
                track, piece = rows.setdefault((name, in_block[name]), _Track()), "".join(value)
            case _:
                continue
        track.pieces.append(piece)
        track.lines.append(number)
    raise InputError("the alignment has no closing '//'; is the file cut short?").at(source, number)


def _checked(
    rows: dict[tuple[str, int], _Track],
    columns: dict[str, _Track],
    features: dict[str, _Track],
    source: str,
    first_line: int,
) -> Alignment:
    if not rows:
        raise InputError("the alignment has no sequences").at(source, first_line)
    tracks = list(rows.values())
    labelled = [(name, track) for (name, _), track in rows.items()]
    labelled += [(f"#=GC {tag}", track) for tag, track in columns.items()]
    widths = [len(track.text) for _, track in labelled]
    width = Counter(widths).most_common(1)[0][0]
    for (label, track), own in zip(labelled, widths, strict=True):
        if own != width:
            other = labelled[widths.index(width)][0]
            raise InputError(
                f"the alignment is ragged: {label} has {own} columns, but {other} has {width}"
            ).at(source, track.lines[-1])
    codes = RNA.translate(
        [track.text for track in tracks],
        lambda row, column: f"{source}, line {tracks[row].line_of(column)}",
    )
    return Alignment(
        codes=codes.reshape(len(rows), width),
        features={tag: " ".join(track.pieces) for tag, track in features.items()},
        columns={tag: track.text for tag, track in columns.items()},
        source=source,
        lines={tag: track.lines[0] for tag, track in (features | columns).items()},
        first_line=first_line,
        names=[name for name, _ in rows],
    )
