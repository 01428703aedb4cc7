"""Infernal 1.1 binary .cm files, and the .i1m files of cmpress."""

import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from gramc.alphabet import Floats
from gramc.errors import InputError
from gramc.formats.binary_fields import (
    FLAGS,
    MAGIC,
    MAX_CHILDREN,
    STORED_TAILS,
    TAIL,
    Cursor,
    Fields,
    check_probabilities,
    damaged,
    finite,
    labels,
    read_model,
    read_profile,
)
from gramc.formats.binary_profile import profile_text
from gramc.formats.cm import EMISSIONS_OF, STATES_OF, TAILS, CovarianceModel, Node, State
from gramc.formats.files import Located, model_place

_STATE_KINDS = dict(enumerate(["D", "MP", "ML", "MR", "IL", "IR", "S", "E", "B"]))
_NODE_KINDS = dict(enumerate(["BIF", "MATP", "MATL", "MATR", "BEGL", "BEGR", "ROOT", "END"]))


def is_binary(data: bytes) -> bool:
    return data.startswith((MAGIC, MAGIC[::-1]))


def locate(data: bytes, source: str) -> Iterator[Located]:
    cursor, number = Cursor(data), 0
    while (start := cursor.position) < len(data):
        number += 1
        try:
            words = read_model(cursor).words
            read_profile(cursor)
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
        cursor = Cursor(self.piece)
        try:
            # Damage can make signalling NaNs, and a probability of zero is minus infinity.
            with np.errstate(invalid="ignore", divide="ignore"):
                model = read_model(cursor)
                profile = profile_text(read_profile(cursor))
                tracks = {tag: labels(track) for tag, track in model.tracks.items()}
                return CovarianceModel(model.words, _numbers(model), _nodes(model), profile, tracks)
        except InputError as error:
            raise error.at(self.source) from None


def with_tails(piece: bytes, tails: Mapping[str, tuple[float, ...]]) -> bytes:
    """Return a model's bytes with these four ECM records, in place of any that it has."""
    cursor = Cursor(piece)
    old = read_model(cursor).arrays.get("ECM", b"")
    (flags,) = struct.unpack_from("<I", piece, 4)
    return b"".join(
        [
            MAGIC + struct.pack("<I", flags | FLAGS["ECM"]),
            piece[8 : cursor.position - len(old)],
            *(TAIL.pack(*tails[tag]) for tag in STORED_TAILS),
            piece[cursor.position :],
        ]
    )


def _bits(odds: Floats) -> Any:
    """Rounded to float32's precision, so that odds of one are exactly zero bits."""
    return (np.log2(odds).round(6) + 0.0).tolist()


def _background(model: Fields) -> Floats:
    background = model.arrays["background"].astype(float)
    check_probabilities(background, 1, "background frequencies")
    if not background.all():
        raise damaged("a residue has no background frequency")
    return background


def _numbers(model: Fields) -> dict[str, list[float]]:
    header: dict[str, Any] = model.header | {"NULL": _bits(4 * _background(model))}
    if "CKSUM" not in model.has:
        del header["CKSUM"]
    if "ECM" in model.has:
        tails = dict(
            zip(STORED_TAILS, TAIL.iter_unpack(model.arrays["ECM"].tobytes()), strict=True)
        )
        header |= {tag: tails[tag] for tag in TAILS}
    return finite(header)


def _states(model: Fields) -> list[State]:
    kinds = [_STATE_KINDS.get(code, "?") for code in model.arrays["state kinds"].tolist()]
    firsts, seconds = model.arrays["children"].tolist()
    counts = [0 if kind in "BE" else count for kind, count in zip(kinds, seconds, strict=True)]
    if not 0 <= min(counts) <= max(counts) <= MAX_CHILDREN:
        raise damaged("a state has an impossible number of children")
    sizes = [EMISSIONS_OF.get(kind, 0) for kind in kinds]
    moves, emissions = np.hsplit(model.arrays["probabilities"].astype(float), [MAX_CHILDREN])
    for rows, lengths, what in (moves, counts, "transitions"), (emissions, sizes, "emissions"):
        rows[np.arange(rows.shape[1]) >= np.c_[lengths]] = 0
        check_probabilities(rows, np.sign(lengths), what)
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


def _nodes(model: Fields) -> list[Node]:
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
        raise damaged("a node does not have the states of its kind")
    return nodes
