"""The sequences of a search, in batches, and how many residues they have in all."""

from collections.abc import Iterable, Iterator

from gramc.compiler.threads import available_memory, size_text
from gramc.errors import LimitError
from gramc.formats.fasta import Records, read_fasta
from gramc.formats.files import Source, is_regular
from gramc.tasks.reading import Reader, read_ahead

_LOOK_EVERY = 1 << 26  # residues of one record
_KEPT_FREE = 1 << 27  # bytes, besides what the record needs to grow


class Targets:
    """`again` reads the sequences anew, if they can be read twice."""

    def __init__(self, blocks: Iterable[Records], again: Reader | None = None) -> None:
        self._blocks, self._again = iter(blocks), again

    @classmethod
    def read(cls, source: Source) -> "Targets":
        def read() -> Iterator[Records]:
            return read_fasta(source, check=_MemoryWatch())

        return cls(read(), read if is_regular(source) else None)

    def count(self) -> int:
        """Return the number of residues. A long stream waits in a temporary file meanwhile."""
        sizes = []

        def measured(block: Records) -> Records:
            sizes.append(len(block.sequences.codes))
            return block

        self._blocks = read_ahead(map(measured, self._blocks), self._again)
        return sum(sizes)

    def batches(self) -> Iterator[Records]:
        return self._blocks


class _MemoryWatch:
    """Refuses a growing record before it takes the last of the memory, and the kernel kills us."""

    def __init__(self) -> None:
        self.step = 0

    def __call__(self, residues: int) -> None:
        before, self.step = self.step, residues // _LOOK_EVERY
        if self.step > before and (free := available_memory()) < _KEPT_FREE + residues // 8:
            raise LimitError(
                f"the sequence does not fit in memory: its first {residues:,} residues "
                f"take a byte each, and leave {size_text(free)} free"
            )
