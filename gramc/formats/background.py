"""The background file: JSON that holds word counts. See docs/backgrounds.md."""

import json
from collections.abc import Sequence

import numpy as np

from gramc.alphabet import Integers
from gramc.errors import InputError
from gramc.formats.files import Source, excerpt, read_text, source_name

_FORMAT, _VERSION = "gramc background", 1
_MAX_COUNT = 1 << 44  # Sums of all the counts stay within 64 bits.


def background_text(counts: Sequence[Integers], symmetric: bool) -> str:
    header = {"format": _FORMAT, "version": _VERSION, "order": len(counts) - 1}
    rows = ",\n".join(json.dumps(row.tolist(), separators=(",", ":")) for row in counts)
    return f'{json.dumps(header | {"symmetric": symmetric})[:-1]}, "counts": [\n{rows}\n]}}\n'


def read_background(source: Source) -> tuple[list[Integers], bool]:
    """Return a file's counts for each length of word, and whether the chain is symmetric."""
    text, name = read_text(source), source_name(source)
    if not text.lstrip().startswith("{"):
        found = excerpt(text) if text.strip() else "nothing"
        raise InputError(f"expected a file from 'gramc background -o', found {found}").at(name)
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON ({error.msg.lower()}); is the file cut short or edited?"
        raise InputError(cause).at(name, error.lineno) from None
    except (RecursionError, ValueError):
        document = {}
    if document.get("format") != _FORMAT:
        raise InputError("this JSON is not a file from 'gramc background -o'").at(name)
    match document:
        case {"version": int(version)} if version > _VERSION:
            cause = f"format version {version} needs a newer gramc; this one reads {_VERSION}"
        case {"version": 1, "order": int(order), "symmetric": bool(both), "counts": list(rows)}:
            if len(rows) == order + 1 and all(map(_are_counts, rows)):
                return [np.array(row, np.int64) for row in rows], both
            cause = f"a background of order {order} needs {order + 1} lists of whole counts"
        case _:
            cause = "the background's version, order, symmetric or counts is missing or damaged"
    raise InputError(cause).at(name)


def _are_counts(row: object) -> bool:
    return isinstance(row, list) and all(type(x) is int and 0 <= x <= _MAX_COUNT for x in row)
