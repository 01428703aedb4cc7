"""Putting a calibration into one stored model, and keeping all its other bytes."""

import json
import math
import re
from collections.abc import Mapping, Sequence

from gramc.errors import InputError
from gramc.formats import cm, cm_binary
from gramc.formats.files import TEXT_ERRORS, Format, plain_lines

Calibration = Mapping[str, Sequence[float]]
"""By tag: lambda, mu, the tail's start, residues, hits, and the tail's fraction."""

_Tails = dict[str, tuple[float, ...]]

TAIL_LINE = "{:<8} {:.5f}  {:10.5f}  {:10.5f}  {:10d}  {:10d}  {:.6f}"
_PUNCTUATION = re.compile(r"[\s:,]*")


def with_calibration(piece: bytes, kind: Format, calibration: Calibration) -> bytes:
    """Return the bytes of one model with this calibration, in place of any that it has."""
    write = {"cm": _in_text, "binary": cm_binary.with_tails, "gramc": _in_json}[kind]
    return write(piece, checked_tails(calibration))


def checked_tails(calibration: Calibration) -> _Tails:
    """Infernal refuses a model with only some of the lines, or with fractional counts."""
    tails: _Tails = {}
    own = [tag for tag in calibration if cm.BACKGROUND_TAIL.fullmatch(tag)]
    for tag in [*(cm.TAILS if calibration.keys() & cm.TAILS or not own else ()), *own]:
        values = [float(value) for value in calibration.get(tag, ())]
        if len(values) != 6 or not all(map(math.isfinite, values)):
            raise InputError(f"a calibration needs six finite numbers for {tag}")
        slope, location, start, residues, hits, fraction = values
        if not (0 <= residues < 2**63 and 0 <= hits < 2**31 - 1):
            raise InputError(f"the counts of {tag} do not fit a model file")
        tails[tag] = (slope, location, start, round(residues), round(hits), fraction)
    return tails


def _in_text(piece: bytes, tails: _Tails) -> bytes:
    if not (body := cm.BODY.search(plain_lines(piece))):
        raise InputError("the model has no CM line")
    cut = body.start() + 1
    lines = piece[:cut].splitlines(keepends=True)
    new = {tag.encode(): TAIL_LINE.format(tag, *tail).encode() for tag, tail in tails.items()}
    missing = dict(new)
    for number, line in enumerate(lines):
        if (tag := (line.split() or [b""])[0]) in new:
            lines[number] = new[tag] + _line_end(line)
            missing.pop(tag, None)
    lines += [text + _line_end(lines[-1]) for text in missing.values()]
    return b"".join([*lines, piece[cut:]])


def _line_end(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]


def _in_json(piece: bytes, tails: _Tails) -> bytes:
    text = piece.decode(errors=TEXT_ERRORS)
    decoder = json.JSONDecoder()

    def skip(position: int) -> int:
        found = _PUNCTUATION.match(text, position)
        assert found
        return found.end()

    members = {}
    end = 1
    while text[skip(end)] != "}":
        key, end = decoder.raw_decode(text, skip(end))
        value, end = decoder.raw_decode(text, start := skip(end))
        members[key] = value, start, end
    opening = "" if "calibration" in members else "," * bool(members) + '"calibration":'
    old, start, end = members.get("calibration", ({}, end, end))
    if not isinstance(old, dict):
        raise InputError("the model's calibration is damaged")
    new = json.dumps(old | tails, separators=(",", ":"))
    return (text[:start] + opening + new + text[end:]).encode(errors=TEXT_ERRORS)
