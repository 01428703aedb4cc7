"""How large a stored model says that it is, for refusing a job without parsing its models."""

import re

from gramc.formats.files import Format

_CLEN = re.compile(rb"[\r\n][ \t]*CLEN[ \t]+([0-9]{1,9})")
_CONSENSUS = re.compile(rb'"consensus"\s*:\s*"([*<>]*)"')
_BINARY_CLEN = slice(16, 20)


def stated_columns(piece: bytes, format: Format) -> int:
    """Return zero if the model does not say. Only parsing it checks the number."""
    if format == "binary":
        return int.from_bytes(piece[_BINARY_CLEN], "little")
    if format == "cm":
        return int(found[1]) if (found := _CLEN.search(piece)) else 0
    return len(found[1]) if (found := _CONSENSUS.search(piece)) else 0
