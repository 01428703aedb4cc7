"""Reading sequences to their end before any work starts, in bounded memory."""

import pickle
import tempfile
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain

from gramc.compiler.compiled import MAX_LENGTH
from gramc.errors import LimitError
from gramc.formats.fasta import Records, read_fasta
from gramc.formats.files import Source, is_regular
from gramc.formats.output import using_temporary_file

Reader = Callable[[], Iterable[Records]]

HELD = 1 << 25  # bytes that wait in memory while the rest is read
_BYTES_PER_RECORD = 150  # a name, a description and an offset


def read_ahead(
    blocks: Iterable[Records], again: Reader | None, room: int = HELD
) -> Iterator[Records]:
    """Exhaust `blocks` now, and return the same ones.

    If they take over `room` bytes, they are read `again`, or else wait in a temporary file.
    """
    blocks, held = iter(blocks), []
    for block in blocks:
        held.append(block)
        if (room := room - len(block.sequences.codes) - _BYTES_PER_RECORD * len(block.names)) < 0:
            break
    else:
        return iter(held)
    del block
    if not again:
        return _spooled(chain((held.pop(0) for _ in range(len(held))), blocks))
    held.clear()
    deque(blocks, maxlen=0)
    return iter(again())


def _spooled(blocks: Iterable[Records]) -> Iterator[Records]:
    with using_temporary_file(), ExitStack() as stack:
        spool, count = stack.enter_context(tempfile.TemporaryFile()), 0
        for block in blocks:
            pickle.dump(block, spool, pickle.HIGHEST_PROTOCOL)
            count += 1
            del block
        spool.seek(0)
        stored = (pickle.load(spool) for _ in range(count))
        weakref.finalize(stored, stack.pop_all().close)
    return stored


def read_whole_sequences(
    source: Source, check: Callable[[Records], Records] = lambda x: x, room: int = HELD
) -> Iterator[Records]:
    """Read sequences that will be parsed whole. A mistake, or one too long, stops the job now."""

    def read() -> Iterator[Records]:
        return (block for block in read_fasta(source, check=_check_length) if block.names)

    return read_ahead(map(check, read()), read if is_regular(source) else None, room)


def _check_length(residues: int) -> None:
    if residues > MAX_LENGTH:
        raise LimitError(
            f"the sequence is too long to parse as a whole; the limit is {MAX_LENGTH:,} residues, "
            "but 'gramc search' has none"
        )
