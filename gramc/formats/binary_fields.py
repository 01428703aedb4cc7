"""The fields of a binary model and of its profile. docs/formats.md has the layout."""

import math
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.errors import InputError
from gramc.formats.family import CUTOFFS
from gramc.formats.files import TEXT_ERRORS

MAGIC = bytes.fromhex("b2b0ede3")
_PROFILE_MAGIC = bytes.fromhex("baedede8")
_NUCLEIC = {1: "RNA", 2: "DNA"}

# The flags that say which optional fields a model has, and which its profile has.
FLAGS = {"ACC": 0x2, "DESC": 0x4, "RF": 0x8, "GA": 0x10, "TC": 0x20, "NC": 0x40, "CKSUM": 0x80}
FLAGS |= {"MAP": 0x100, "CONS": 0x200, "ECM": 0x1000, "EFP7GF": 0x10000}
_PROFILE_FLAGS = {"DESC": 0x2, "RF": 0x4, "CS": 0x8, "STATS": 0x80, "MAP": 0x100, "ACC": 0x200}
_PROFILE_FLAGS |= {"GA": 0x400, "TC": 0x800, "NC": 0x1000, "COMPO": 0x4000, "CKSUM": 0x8000}
_PROFILE_FLAGS |= {"CONS": 0x10000, "MM": 0x20000}
_SETTINGS = {"PBEGIN": "f4", "PEND": "f4", "WBETA": "f8", "QDBBETA1": "f8", "QDBBETA2": "f8"}
_SETTINGS |= {"N2OMEGA": "f4", "N3OMEGA": "f4", "ELSELF": "f4"}
_SETTINGS |= {"NSEQ": "i4", "EFFN": "f4", "CKSUM": "u4"}
STORED_TAILS = ("ECMGC", "ECMGI", "ECMLC", "ECMLI")
TAIL = struct.Struct("<dddqid")
MAX_CHILDREN = 6

Array = NDArray[Any]


def damaged(cause: str) -> InputError:
    return InputError(f"the binary model is damaged: {cause}")


class Cursor:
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
            raise damaged("a string is not as long as it says")
        return raw[:-1].decode(errors=TEXT_ERRORS)

    def names(self, has: set[str]) -> dict[str, str]:
        names = {"NAME": self.string()}
        names |= {tag: self.string() for tag in ("ACC", "DESC") if tag in has}
        if not names["NAME"]:
            raise damaged("it has no name")
        return names

    def letters(self, has: set[str], tags: tuple[str, ...], columns: int) -> dict[str, Array]:
        return {tag: self.array("u1", columns + 2)[1:-1] for tag in tags if tag in has}

    def alphabet(self) -> str:
        if (code := self.integer()) not in _NUCLEIC:
            raise InputError("the model's alphabet is not RNA")
        return _NUCLEIC[code]


class Fields(NamedTuple):
    """A model or a profile as stored, by the tags of the ASCII form where it has them."""

    has: set[str]
    words: dict[str, str]
    header: dict[str, Array]
    tracks: dict[str, Array]  # an entry for each column
    arrays: dict[str, Array]


def read_model(cursor: Cursor) -> Fields:
    magic = cursor.array("u1", 4).tobytes()
    if magic == MAGIC[::-1]:
        raise InputError("this binary model is big-endian; use the library's ASCII .cm file")
    if magic != MAGIC:
        raise damaged("it does not start as a model does")
    has = cursor.flags(FLAGS)
    header = {tag: cursor.array("i4") for tag in ("STATES", "NODES", "CLEN")}
    states, nodes, columns = (int(count[0]) for count in header.values())
    if min(states, nodes, columns) < 1:
        raise damaged("it has no states, nodes or columns")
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
        "probabilities": cursor.array("f4", states * (MAX_CHILDREN + 16)).reshape(states, -1),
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
        arrays["ECM"] = cursor.array("u1", len(STORED_TAILS) * TAIL.size)
    return Fields(has, words, header, tracks, arrays)


def read_profile(cursor: Cursor) -> Fields:
    if cursor.data[cursor.position : cursor.position + 4] != _PROFILE_MAGIC:
        raise InputError(
            "the model has no filter profile; is the file cut short or damaged? "
            "Use the .cm file that it was made from"
        )
    cursor.position += 4
    has = cursor.flags(_PROFILE_FLAGS)
    if (columns := cursor.integer()) < 1:
        raise damaged("its filter profile has no columns")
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
    return Fields(has, words, header, tracks, arrays)


def labels(track: Array) -> list[str]:
    if track.itemsize > 1:
        return list(map(str, track.tolist()))
    if not ((track > ord(" ")) & (track <= ord("~"))).all():
        raise damaged("a column's annotation is not a letter")
    return list(track.tobytes().decode())


def finite(header: Mapping[str, Any]) -> dict[str, list[float]]:
    # Through its shortest digits, a float32 cut-off of 24.04 is the ASCII form's 24.04.
    numbers = {tag: [float(str(value)) for value in values] for tag, values in header.items()}
    for tag, values in numbers.items():
        if not all(map(math.isfinite, values)):
            raise damaged(f"{tag} is not a number")
    return numbers


def check_probabilities(rows: Array, totals: Array | int, what: str) -> None:
    sums = rows.sum(axis=-1, dtype=float)
    if not ((rows >= 0).all() and (np.abs(sums - totals) < 0.01).all()):
        raise damaged(f"its {what} are not probabilities")
