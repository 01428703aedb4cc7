"""Infernal 1.1 ASCII .cm files, as written. `family.cm2adp` gives the numbers their meaning."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from gramc.errors import InputError
from gramc.formats.family import MAX_BITS
from gramc.formats.files import Located, as_text, excerpt, plain_lines

MAGIC = "INFERNAL1/a"

STATES_OF = {
    "ROOT": ("S", "IL", "IR"),
    "MATP": ("MP", "ML", "MR", "D", "IL", "IR"),
    "MATL": ("ML", "D", "IL"),
    "MATR": ("MR", "D", "IR"),
    "BIF": ("B",),
    "BEGL": ("S",),
    "BEGR": ("S", "IL"),
    "END": ("E",),
}
INSERTS = ("IL", "IR")
EMISSIONS_OF = {"MP": 16, "ML": 4, "MR": 4, "IL": 4, "IR": 4}
TAILS = ("ECMLC", "ECMGC", "ECMLI", "ECMGI")  # local or glocal, CYK or Inside
BACKGROUND_TAIL = re.compile(r"BG[LG][CI]_[0-9a-f]+")  # gramc's own: the same, for a background

# How many numbers each numeric header line has.
_NUMERIC = {
    **dict.fromkeys(["STATES", "NODES", "CLEN", "W", "NSEQ", "EFFN", "CKSUM", "GA", "TC", "NC"], 1),
    **dict.fromkeys(["PBEGIN", "PEND", "WBETA", "QDBBETA1", "QDBBETA2"], 1),
    **dict.fromkeys(["N2OMEGA", "N3OMEGA", "ELSELF"], 1),
    **dict.fromkeys(TAILS, 6),
    "NULL": 4,
    "EFP7GF": 2,
}

_CLOSE = re.compile(rb"//[ \t]*(?=\n|\Z)")
_SPACE = re.compile(rb"(?:\s+|\xef\xbb\xbf)*")  # Joined files may each have a byte-order mark.
_LABEL = re.compile(r"\n[ \t]*(NAME|ACC)[ \t]+([^\n]*\S)")
BODY = re.compile(rb"\n[ \t]*CM[ \t]*\n")


class State(NamedTuple):
    """Scores are in bits, as printed. A B state's children are its left and right starts."""

    kind: str
    number: int
    children: tuple[int, ...]
    transitions: list[float]
    emissions: list[float]
    line: int | None


class Node(NamedTuple):
    """`labels` are the left and right alignment column, consensus letter and RF character."""

    kind: str
    labels: list[str]
    states: list[State]
    line: int | None


@dataclass(frozen=True)
class CovarianceModel:
    words: dict[str, str]  # the header's text lines
    numbers: dict[str, list[float]]  # and its numeric ones
    nodes: list[Node]
    filter_profile: str
    tracks: dict[str, list[str]] | None = None  # MAP, CONS and RF by column, if nodes lack labels


@dataclass(frozen=True)
class Record:
    """The bytes of one model that `locate` found, not yet parsed."""

    piece: bytes
    source: str
    line: int

    def parse(self) -> CovarianceModel:
        data = plain_lines(self.piece)
        model_end, profile, _ = _sections(data, 0)
        text = as_text(data[:model_end]).rstrip(" \t").removesuffix("\n")
        words: dict[str, str] = {}
        numbers: dict[str, list[float]] = {}
        nodes: list[Node] = []
        in_header, states = True, 0
        number = self.line
        try:
            for number, line in enumerate(text.split("\n")[1:], start=self.line + 1):
                if not (fields := line.split()):
                    continue
                if in_header:
                    in_header = fields != ["CM"]
                    _header_line(line, fields, words, numbers)
                elif fields[0] == "[":
                    _check_complete(nodes)
                    nodes.append(_node(fields, number))
                else:
                    nodes[-1].states.append(_state(fields, states, number))
                    states += 1
            _check_complete(nodes)
            _check_header(words, numbers, {"NODES": len(nodes), "STATES": states})
        except InputError as error:
            raise error.at(self.source, number) from None
        except (ValueError, IndexError):
            raise InputError(f"cannot read {excerpt(line)}").at(self.source, number) from None
        return CovarianceModel(words, numbers, nodes, as_text(self.piece[profile:]))


def is_cm(start: str) -> bool:
    return start.lstrip().startswith("INFERNAL")


def locate(data: bytes, source: str) -> Iterator[Located]:
    """Find a file's models without parsing them, so that picking one from a library is quick."""
    data = plain_lines(data)
    counted, line = 0, 1
    start = _next_text(data, 0)
    while start < len(data):
        line += data.count(b"\n", counted, start)
        counted = start
        try:
            model_end, _, end = _sections(data, start)
        except InputError as error:
            raise error.at(source, line) from None
        body = BODY.search(data, start, model_end)
        labels = dict(_LABEL.findall(as_text(data[start : body.start() if body else start])))
        yield labels.get("NAME", ""), labels.get("ACC", ""), start, end, line
        start = _next_text(data, end)


def _sections(data: bytes, start: int) -> tuple[int, int, int]:
    """Return where a model's states end, and where its filter profile starts and ends."""
    _check_version(as_text(data[start : start + 200]))
    model_end = _closing(data, start, "the model")
    profile = _next_text(data, model_end + 2)
    if not data.startswith(b"HMMER3", profile):
        raise InputError("the model has no filter profile; is the file cut short?")
    return model_end, profile, _closing(data, profile, "the model's filter profile") + 2


def _next_text(data: bytes, start: int) -> int:
    space = _SPACE.match(data, start)
    assert space
    return space.end()


def _closing(data: bytes, start: int, what: str) -> int:
    """Return the place of the next '//' that has a line to itself."""
    for found in _CLOSE.finditer(data, start):
        end = found.start()
        if data[max(start, data.rfind(b"\n", start, end)) : end].isspace():
            if data.find(b"\n" + MAGIC.encode(), start, end) < 0:
                return end
            break
    raise InputError(f"{what} has no closing '//'; is the file cut short?")


def _check_version(start: str) -> None:
    if start.startswith("INFERNAL-1"):
        raise InputError(
            "this model is in Infernal 1.0's format; convert it with 'cmconvert OLD.cm > NEW.cm'"
        )
    if not start.startswith(MAGIC):
        raise InputError(f"expected {MAGIC!r}, found {excerpt(start)}")


def _scores(fields: list[str], limit: float = MAX_BITS) -> list[float]:
    scores = [-math.inf if field == "*" else float(field) for field in fields]
    if not all(-limit < score < limit or score == -math.inf for score in scores):
        raise ValueError("not a score")
    return scores


def _header_line(
    line: str, fields: list[str], words: dict[str, str], numbers: dict[str, list[float]]
) -> None:
    tag = fields[0]
    if not (count := _NUMERIC.get(TAILS[0] if BACKGROUND_TAIL.fullmatch(tag) else tag)):
        words[tag] = line.strip().removeprefix(tag).strip()
        return
    numbers[tag] = _scores(fields[1:], MAX_BITS / 10 if tag == "NULL" else math.inf)
    if len(numbers[tag]) != count or -math.inf in numbers[tag]:
        raise InputError(f"{tag} needs {count} number(s)")


def _check_header(
    words: dict[str, str], numbers: dict[str, list[float]], found: dict[str, int]
) -> None:
    for tag in ("NAME", "STATES", "NODES", "CLEN"):
        if not words.get(tag) and tag not in numbers:
            raise InputError(f"the model has no {tag} line")
    if words.get("ALPH", "RNA").upper() not in ("RNA", "DNA"):
        raise InputError(f"the model's alphabet is {words['ALPH']!r}, not RNA")
    for tag, count in found.items():
        if numbers[tag] != [count] or not count:
            raise InputError(f"the header says {tag} {numbers[tag][0]:g}, but there are {count}")


def _node(fields: list[str], line: int) -> Node:
    if fields[1] not in STATES_OF or fields[3] != "]" or len(fields) != 10:
        raise ValueError("not a node")
    return Node(fields[1], fields[4:], [], line)


def _check_complete(nodes: list[Node]) -> None:
    if nodes and tuple([s.kind for s in nodes[-1].states]) != STATES_OF[kind := nodes[-1].kind]:
        expected = ", ".join(STATES_OF[kind])
        raise InputError(f"the {kind} node of line {nodes[-1].line} needs the states {expected}")


def _state(fields: list[str], number: int, line: int) -> State:
    kind, first, second = fields[0], int(fields[4]), int(fields[5])
    if int(fields[1]) != number:
        raise InputError(f"expected state {number}, found state {fields[1]}")
    scores = _scores(fields[10:])
    count = 0 if kind in "BE" else second
    if count < 0 or len(scores) != count + EMISSIONS_OF.get(kind, 0):
        raise InputError(
            f"state {number} needs {count + EMISSIONS_OF.get(kind, 0)} scores, not {len(scores)}"
        )
    children = (first, second) if kind == "B" else tuple(range(first, first + count))
    return State(kind, number, children, scores[:count], scores[count:], line)
