"""The sequences of a search, in batches, and how many residues they have in all."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from gramc.formats.fasta import Records, read_fasta
from gramc.formats.files import Source

_HELD = 1 << 25  # residues that wait in memory while the rest are counted


class Targets:
    """`again` reads the sequences anew, if they can be read twice."""

    def __init__(
        self, blocks: Iterable[Records], again: Callable[[], Iterable[Records]] | None = None
    ) -> None:
        self._blocks, self._again = iter(blocks), again

    @classmethod
    def read(cls, source: Source) -> "Targets":
        regular = isinstance(source, str | os.PathLike) and source != "-" and os.path.isfile(source)
        regular = regular and not os.path.abspath(str(source)).startswith(("/dev/", "/proc/"))
        return cls(read_fasta(source), (lambda: read_fasta(source)) if regular else None)

    def count(self) -> int:
        """Return the number of residues. A long stream waits in a temporary file meanwhile."""
        held, total = [], 0
        for block in self._blocks:
            held.append(block)
            if (total := total + len(block.sequences.codes)) > _HELD:
                break
        else:
            self._blocks = iter(held)
            return total
        del block
        if self._again:
            held.clear()
            total += sum(map(_size, self._blocks))
            self._blocks = iter(self._again())
            return total
        spool, total, count = tempfile.TemporaryFile(), 0, 0  # noqa: SIM115
        for block in chain((held.pop(0) for _ in range(len(held))), self._blocks):
            pickle.dump(block, spool, pickle.HIGHEST_PROTOCOL)
            total, count = total + _size(block), count + 1

        def unspooled() -> Iterator[Records]:
            with spool:
                spool.seek(0)
                yield from (pickle.load(spool) for _ in range(count))

        self._blocks = unspooled()
        return total

    def batches(self) -> Iterator[Records]:
        return self._blocks


def _size(block: Records) -> int:
    return len(block.sequences.codes)
