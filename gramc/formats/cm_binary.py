"""Infernal 1.1 binary .cm files, and the .i1m files of cmpress. docs/formats.md has the layout."""

import math
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Floats
from gramc.errors import InputError
from gramc.formats.cm import EMISSIONS_OF, STATES_OF, TAILS, CovarianceModel, Node, State
from gramc.formats.family import CUTOFFS
from gramc.formats.files import TEXT_ERRORS, Located, model_place

_MAGIC = bytes.fromhex("b2b0ede3")
_PROFILE_MAGIC = bytes.fromhex("baedede8")
_NUCLEIC = {1: "RNA", 2: "DNA"}

# The flags that say which optional fields a model has, and which its profile has.
_FLAGS = {"ACC": 0x2, "DESC": 0x4, "RF": 0x8, "GA": 0x10, "TC": 0x20, "NC": 0x40, "CKSUM": 0x80}
_FLAGS |= {"MAP": 0x100, "CONS": 0x200, "ECM": 0x1000, "EFP7GF": 0x10000}
_PROFILE_FLAGS = {"DESC": 0x2, "RF": 0x4, "CS": 0x8, "STATS": 0x80, "MAP": 0x100, "ACC": 0x200}
_PROFILE_FLAGS |= {"GA": 0x400, "TC": 0x800, "NC": 0x1000, "COMPO": 0x4000, "CKSUM": 0x8000}
_PROFILE_FLAGS |= {"CONS": 0x10000, "MM": 0x20000}

_STATE_KINDS = dict(enumerate(["D", "MP", "ML", "MR", "IL", "IR", "S", "E", "B"]))
_NODE_KINDS = dict(enumerate(["BIF", "MATP", "MATL", "MATR", "BEGL", "BEGR", "ROOT", "END"]))
_SETTINGS = {"PBEGIN": "f4", "PEND": "f4", "WBETA": "f8", "QDBBETA1": "f8", "QDBBETA2": "f8"}
_SETTINGS |= {"N2OMEGA": "f4", "N3OMEGA": "f4", "ELSELF": "f4"}
_SETTINGS |= {"NSEQ": "i4", "EFFN": "f4", "CKSUM": "u4"}
_STORED_TAILS = ("ECMGC", "ECMGI", "ECMLC", "ECMLI")
_TAIL = struct.Struct("<dddqid")
_MAX_CHILDREN = 6

Array = NDArray[Any]


def is_binary(data: bytes) -> bool:
    return data.startswith((_MAGIC, _MAGIC[::-1]))


def locate(data: bytes, source: str) -> Iterator[Located]:
    cursor, number = _Cursor(data), 0
    while (start := cursor.position) < len(data):
        number += 1
        try:
            words = _read_model(cursor).words
            _read_profile(cursor)
        except InputError as error:
            raise error.at(model_place(source, number)) from None
        yield words["NAME"], words.get("ACC", ""), start, cursor.position, 0


@dataclass(frozen=True)
class Record:
    """The bytes of one model that `locate` found, not yet parsed."""

    piece: bytes
    source: str
    line: None = None

    def parse(self) -> CovarianceModel:
        cursor = _Cursor(self.piece)
        try:
            # Damage can make signalling NaNs, and a probability of zero is minus infinity.
            with np.errstate(invalid="ignore", divide="ignore"):
                model = _read_model(cursor)
                profile = _profile_text(_read_profile(cursor))
                tracks = {tag: _labels(track) for tag, track in model.tracks.items()}
                return CovarianceModel(model.words, _numbers(model), _nodes(model), profile, tracks)
        except InputError as error:
            raise error.at(self.source) from None


def with_tails(piece: bytes, tails: Mapping[str, tuple[float, ...]]) -> bytes:
    """Return a model's bytes with these four ECM records, in place of any that it has."""
    cursor = _Cursor(piece)
    old = _read_model(cursor).arrays.get("ECM", b"")
    (flags,) = struct.unpack_from("<I", piece, 4)
    return b"".join(
        [
            _MAGIC + struct.pack("<I", flags | _FLAGS["ECM"]),
            piece[8 : cursor.position - len(old)],
            *(_TAIL.pack(*tails[tag]) for tag in _STORED_TAILS),
            piece[cursor.position :],
        ]
    )


def _damaged(cause: str) -> InputError:
    return InputError(f"the binary model is damaged: {cause}")


class _Cursor:
    """Reads fields in order, as views: a damaged count allocates nothing."""

    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0

    def array(self, kind: str, count: int = 1) -> Array:
        dtype, start = np.dtype("<" + kind), self.position
        self.position += count * dtype.itemsize
        if not start <= self.position <= len(self.data):
            raise InputError("the binary model ends early; is the file cut short or damaged?")
        return np.frombuffer(self.data, dtype, count, start)

    def integer(self) -> int:
        return int(self.array("i4")[0])

    def flags(self, meanings: Mapping[str, int]) -> set[str]:
        flags = self.integer()
        return {tag for tag, flag in meanings.items() if flags & flag}

    def string(self) -> str:
        """A length, then that many bytes with a zero last; or the length zero."""
        raw = self.array("u1", self.integer()).tobytes()
        if raw.find(0) != len(raw) - 1:
            raise _damaged("a string is not as long as it says")
        return raw[:-1].decode(errors=TEXT_ERRORS)

    def names(self, has: set[str]) -> dict[str, str]:
        names = {"NAME": self.string()}
        names |= {tag: self.string() for tag in ("ACC", "DESC") if tag in has}
        if not names["NAME"]:
            raise _damaged("it has no name")
        return names

    def letters(self, has: set[str], tags: tuple[str, ...], columns: int) -> dict[str, Array]:
        return {tag: self.array("u1", columns + 2)[1:-1] for tag in tags if tag in has}

    def alphabet(self) -> str:
        if (code := self.integer()) not in _NUCLEIC:
            raise InputError("the model's alphabet is not RNA")
        return _NUCLEIC[code]


class _Fields(NamedTuple):
    """A model or a profile as stored, by the tags of the ASCII form where it has them."""

    has: set[str]
    words: dict[str, str]
    header: dict[str, Array]
    tracks: dict[str, Array]  # an entry for each column
    arrays: dict[str, Array]


def _read_model(cursor: _Cursor) -> _Fields:
    magic = cursor.array("u1", 4).tobytes()
    if magic == _MAGIC[::-1]:
        raise InputError("this binary model is big-endian; use the library's ASCII .cm file")
    if magic != _MAGIC:
        raise _damaged("it does not start as a model does")
    has = cursor.flags(_FLAGS)
    header = {tag: cursor.array("i4") for tag in ("STATES", "NODES", "CLEN")}
    states, nodes, columns = (int(count[0]) for count in header.values())
    if min(states, nodes, columns) < 1:
        raise _damaged("it has no states, nodes or columns")
    alphabet = cursor.alphabet()
    arrays = {
        "state kinds": cursor.array("u1", states),
        "state nodes": cursor.array("i4", states),
        "state roles": cursor.array("u1", states),
        "children": cursor.array("i4", 2 * states).reshape(2, states),
        "parents": cursor.array("i4", 2 * states),
        "node starts": cursor.array("i4", nodes),
        "node kinds": cursor.array("u1", nodes),
        "length bands": cursor.array("i4", 4 * states),
        "probabilities": cursor.array("f4", states * (_MAX_CHILDREN + 16)).reshape(states, -1),
    }
    words = cursor.names(has) | {"ALPH": alphabet}
    tracks = cursor.letters(has, ("RF", "CONS"), columns)
    if "MAP" in has:
        tracks["MAP"] = cursor.array("i4", columns + 1)[1:]
    header["W"] = cursor.array("i4")
    words |= {"DATE": cursor.string(), "COM": cursor.string()}
    header |= {tag: cursor.array(kind) for tag, kind in _SETTINGS.items()}
    arrays["background"] = cursor.array("f4", 4)
    header |= {tag: cursor.array("f4") for tag in CUTOFFS if tag in has}
    if "EFP7GF" in has:
        header["EFP7GF"] = cursor.array("f4", 2)
    if "ECM" in has:
        arrays["ECM"] = cursor.array("u1", len(_STORED_TAILS) * _TAIL.size)
    return _Fields(has, words, header, tracks, arrays)


def _read_profile(cursor: _Cursor) -> _Fields:
    if cursor.data[cursor.position : cursor.position + 4] != _PROFILE_MAGIC:
        raise InputError(
            "the model has no filter profile; is the file cut short or damaged? "
            "Use the .cm file that it was made from"
        )
    cursor.position += 4
    has = cursor.flags(_PROFILE_FLAGS)
    if (columns := cursor.integer()) < 1:
        raise _damaged("its filter profile has no columns")
    alphabet = cursor.alphabet()
    arrays = {
        "matches": cursor.array("f4", 4 * columns).reshape(-1, 4),
        "inserts": cursor.array("f4", 4 * (columns + 1)).reshape(-1, 4),
        "transitions": cursor.array("f4", 7 * (columns + 1)).reshape(-1, 7),
    }
    words = cursor.names(has) | {"ALPH": alphabet}
    tracks = cursor.letters(has, ("RF", "MM", "CONS", "CS"), columns)
    words["COM"] = cursor.string()
    header = {"NSEQ": cursor.array("i4"), "EFFN": cursor.array("f4"), "MAXL": cursor.array("i4")}
    words["DATE"] = cursor.string()
    if "MAP" in has:
        tracks["MAP"] = cursor.array("i4", columns + 1)[1:]
    header |= {"CKSUM": cursor.array("u4"), "STATS": cursor.array("f4", 6)}
    header["cutoffs"] = cursor.array("f4", 6)[::2]
    if "COMPO" in has:
        arrays["COMPO"] = cursor.array("f4", 4)
    return _Fields(has, words, header, tracks, arrays)


def _labels(track: Array) -> list[str]:
    if track.itemsize > 1:
        return list(map(str, track.tolist()))
    if not ((track > ord(" ")) & (track <= ord("~"))).all():
        raise _damaged("a column's annotation is not a letter")
    return list(track.tobytes().decode())


def _finite(header: Mapping[str, Any]) -> dict[str, list[float]]:
    # Through its shortest digits, a float32 cut-off of 24.04 is the ASCII form's 24.04.
    numbers = {tag: [float(str(value)) for value in values] for tag, values in header.items()}
    for tag, values in numbers.items():
        if not all(map(math.isfinite, values)):
            raise _damaged(f"{tag} is not a number")
    return numbers


def _check_probabilities(rows: Array, totals: Array | int, what: str) -> None:
    sums = rows.sum(axis=-1, dtype=float)
    if not ((rows >= 0).all() and (np.abs(sums - totals) < 0.01).all()):
        raise _damaged(f"its {what} are not probabilities")


def _bits(odds: Floats) -> Any:
    """Rounded to float32's precision, so that odds of one are exactly zero bits."""
    return (np.log2(odds).round(6) + 0.0).tolist()


def _background(model: _Fields) -> Floats:
    background = model.arrays["background"].astype(float)
    _check_probabilities(background, 1, "background frequencies")
    if not background.all():
        raise _damaged("a residue has no background frequency")
    return background


def _numbers(model: _Fields) -> dict[str, list[float]]:
    header: dict[str, Any] = model.header | {"NULL": _bits(4 * _background(model))}
    if "CKSUM" not in model.has:
        del header["CKSUM"]
    if "ECM" in model.has:
        tails = dict(
            zip(_STORED_TAILS, _TAIL.iter_unpack(model.arrays["ECM"].tobytes()), strict=True)
        )
        header |= {tag: tails[tag] for tag in TAILS}
    return _finite(header)


def _states(model: _Fields) -> list[State]:
    kinds = [_STATE_KINDS.get(code, "?") for code in model.arrays["state kinds"].tolist()]
    firsts, seconds = model.arrays["children"].tolist()
    counts = [0 if kind in "BE" else count for kind, count in zip(kinds, seconds, strict=True)]
    if not 0 <= min(counts) <= max(counts) <= _MAX_CHILDREN:
        raise _damaged("a state has an impossible number of children")
    sizes = [EMISSIONS_OF.get(kind, 0) for kind in kinds]
    moves, emissions = np.hsplit(model.arrays["probabilities"].astype(float), [_MAX_CHILDREN])
    for rows, lengths, what in (moves, counts, "transitions"), (emissions, sizes, "emissions"):
        rows[np.arange(rows.shape[1]) >= np.c_[lengths]] = 0
        _check_probabilities(rows, np.sign(lengths), what)
    background = _background(model)
    nulls = np.where(np.c_[sizes] == 4, np.tile(background, 4), np.kron(background, background))
    move_bits, emission_bits = _bits(moves), _bits(emissions / nulls)
    return [
        State(
            kind,
            k,
            (first, seconds[k]) if kind == "B" else tuple(range(first, first + counts[k])),
            move_bits[k][: counts[k]],
            emission_bits[k][: sizes[k]],
            None,
        )
        for k, (kind, first) in enumerate(zip(kinds, firsts, strict=True))
    ]


def _nodes(model: _Fields) -> list[Node]:
    """Return the nodes in the order of their states, which need not be that of their numbers."""
    states = _states(model)
    order = np.argsort(model.arrays["node starts"])
    starts = model.arrays["node starts"][order].tolist()
    kinds = [_NODE_KINDS.get(code, "?") for code in model.arrays["node kinds"][order].tolist()]
    nodes = [
        Node(kind, [], states[start:end], None)
        for kind, (start, end) in zip(kinds, pairwise([*starts, len(states)]), strict=True)
    ]
    if starts[0] or any(tuple([s.kind for s in x.states]) != STATES_OF.get(x.kind) for x in nodes):
        raise _damaged("a node does not have the states of its kind")
    return nodes


def _profile_text(profile: _Fields) -> str:
    """Write a profile as cmconvert does, but for HMMER's version, which is not stored."""
    return "\n".join(["HMMER3/f", *_profile_header(profile), _profile_body(profile), "//"])


def _profile_header(profile: _Fields) -> Iterator[str]:
    has, words, numbers = profile.has, profile.words, _finite(profile.header)
    (sequences,), (effective,), (longest,) = numbers["NSEQ"], numbers["EFFN"], numbers["MAXL"]
    commands = enumerate(filter(None, words["COM"].split("\n")), start=1)
    cutoffs = zip(CUTOFFS, numbers["cutoffs"], strict=True)
    lines = [
        *((tag, words.get(tag)) for tag in ("NAME", "ACC", "DESC")),
        ("LENG", len(profile.arrays["matches"])),
        ("MAXL", longest > 0 and int(longest)),
        ("ALPH", words["ALPH"]),
        *((tag, "yes" if tag in has else "no") for tag in ("RF", "MM", "CONS", "CS", "MAP")),
        ("DATE", words["DATE"]),
        *(("COM", f"[{number}] {command}") for number, command in commands),
        ("NSEQ", sequences > 0 and int(sequences)),
        ("EFFN", effective >= 0 and f"{profile.header['EFFN'][0]:f}"),
        ("CKSUM", "CKSUM" in has and f"{numbers['CKSUM'][0]:.0f}"),
        *((tag, tag in has and f"{bits:.2f}") for tag, bits in cutoffs),
    ]
    yield from (f"{tag:<5} {value}" for tag, value in lines if value)
    if "STATS" in has:
        pairs = profile.header["STATS"].reshape(3, 2).tolist()
        for stage, (location, slope) in zip(("MSV", "VITERBI", "FORWARD"), pairs, strict=True):
            yield f"STATS LOCAL {stage:<8} {location:8.4f} {slope:8.5f}"
    letters = "ACGU" if words["ALPH"] == "RNA" else "ACGT"
    yield "HMM     " + "".join(f"     {letter}   " for letter in letters)
    yield "            m->m     m->i     m->d     i->m     i->i     d->m     d->d"


def _profile_body(profile: _Fields) -> str:
    def lines(name: str, total: int) -> list[str]:
        rows = np.atleast_2d(profile.arrays[name])
        _check_probabilities(rows, total, "filter profile's values")
        costs = 0.0 - np.log(rows, dtype=float).astype(np.float32)
        layout: str = (" %8.5f" * rows.shape[1] + "\n") * len(rows)
        return (layout % tuple(costs.ravel().tolist())).replace("inf", "  *").splitlines()

    matches = lines("matches", 1)
    tracks = {tag: _labels(track) for tag, track in profile.tracks.items()}
    notes = [tracks.get(tag, ["-"] * len(matches)) for tag in ("MAP", "CONS", "RF", "MM", "CS")]
    heads = [f"  COMPO {lines('COMPO', 1)[0]}\n" if "COMPO" in profile.has else ""]
    heads += [
        f"{k:7} {row} {column:>6} {'n' if mask == 'm' else letter} {rf} {mask} {cs}\n"
        for k, (row, column, letter, rf, mask, cs) in enumerate(
            zip(matches, *notes, strict=True), start=1
        )
    ]
    rows = zip(heads, lines("inserts", 1), lines("transitions", 3), strict=True)
    return "\n".join([f"{head}        {inserts}\n        {moves}" for head, inserts, moves in rows])
