"""Consensus structures: reading them, and their one parse with G5."""

from gramc.adp import Call, Grammar, Nonterminal, Terminal, f
from gramc.errors import InputError, LimitError

MAX_COLUMNS = 20_000

_CLOSING = dict(zip(">)]}", "<([{", strict=True))
_UNPAIRED = "*.,:_-~"

S = Nonterminal("S")
STAR, LEFT, RIGHT = Terminal("*"), Terminal("<"), Terminal(">")

# Fig. 8, right.
G5 = Grammar(axiom=S, rules={S: (f.nil(), f.open(STAR, S), f.pair(LEFT, S, RIGHT, S))})


def partners(structure: str) -> list[int | None]:
    """Return each column's partner, from zero, in the paper's notation, dot-bracket or WUSS.

    Letters mark pseudoknots, which a context-free model leaves unpaired.
    """
    found: list[int | None] = [None] * len(structure)
    opened: list[int] = []
    for column, mark in enumerate(structure):
        if mark in _CLOSING.values():
            opened.append(column)
        elif mark in _CLOSING:
            if not opened:
                raise _mistake(structure, column, "has no partner")
            if structure[left := opened.pop()] != _CLOSING[mark]:
                raise _mistake(
                    structure,
                    column,
                    f"cannot close the {structure[left]!r} in column {left + 1}; "
                    "write pairs that cross others as letters, such as AA..aa",
                )
            found[left], found[column] = column, left
        elif mark not in _UNPAIRED and not (mark.isascii() and mark.isalpha()):
            raise _mistake(structure, column, "is not a structure symbol")
    if opened:
        raise _mistake(structure, opened[-1], "has no partner")
    return found


def _mistake(structure: str, column: int, cause: str) -> InputError:
    return InputError(f"consensus column {column + 1}: {structure[column]!r} {cause}")


def check_size(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise LimitError(f"the consensus has {columns:,} columns; the limit is {MAX_COLUMNS:,}")


def normalise(structure: str) -> str:
    """Return a structure in the paper's notation: ``*``, ``<`` and ``>``."""
    return "".join(
        "*" if partner is None else "<" if column < partner else ">"
        for column, partner in enumerate(partners(structure))
    )


def parse(structure: str) -> Call:
    """Return G5's only candidate for a structure, in linear time.

    Calls carry one-based columns: those they cover, or for `nil` the column that follows.
    """
    pairs = partners(structure)
    end = len(structure)
    # rest[i] parses from column i to the end of its loop.
    rest = {end: Call("nil", (), (end + 1,))}
    for i in reversed(range(end)):
        j = pairs[i]
        if j is None:
            rest[i] = Call("open", (STAR, rest[i + 1]), (i + 1,))
        elif j < i:
            rest[i] = Call("nil", (), (i + 1,))
        else:
            rest[i] = Call("pair", (LEFT, rest[i + 1], RIGHT, rest[j + 1]), (i + 1, j + 1))
    return rest[0]


def wuss(structure: str) -> str:
    """Return a structure in full WUSS, as Infernal writes it. Pseudoknot letters stay."""
    marks = list(structure)
    # For each open loop: its first column, its unpaired columns, and the level of each helix in it.
    loops: list[tuple[int, list[int], list[int]]] = [(-1, [], [])]
    for column, partner in enumerate(partners(structure)):
        if partner is None:
            loops[-1][1].append(column)
        elif column < partner:
            loops.append((column, [], []))
        else:
            left, unpaired, levels = loops.pop()
            level = min(max(levels, default=0) + (len(levels) > 1), 3)
            marks[left], marks[column] = "<([{"[level], ">)]}"[level]
            loops[-1][2].append(level)
            for each in unpaired:
                marks[each] = "_-,"[min(len(levels), 2)]
    for each in loops[0][1]:
        marks[each] = ":"
    return "".join(old if old.isalpha() else new for old, new in zip(structure, marks, strict=True))
