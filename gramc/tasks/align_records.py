"""From named sequences, and perhaps the model's own seed, to an alignment and its tables."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO

import numpy as np

from gramc.alphabet import SKIPPED, Batch
from gramc.compiler.compiled import MAX_LENGTH
from gramc.errors import InputError, LimitError
from gramc.family import consensus
from gramc.family.seed import restrict
from gramc.formats import stockholm
from gramc.formats.alignment_text import stockholm_names
from gramc.formats.fasta import Records
from gramc.formats.files import Source, read_text, source_name
from gramc.formats.hit_display import confidence_digits
from gramc.formats.hits import INSERTED, KINDS, MATCHED, TRUNCATIONS
from gramc.tasks.align import Aligned, Aligner, AlignOptions
from gramc.tasks.alignment import Alignment, Part, Result


def align_records(
    alignment: Alignment,
    aligner: Aligner,
    blocks: Iterable[Records],
    options: AlignOptions,
    cpu: int | None,
    progress: Callable[[int], object] = int,
) -> None:
    """Add records to an alignment. `progress` is told how many more sequences are done."""
    headers: deque[tuple[str, str]] = deque()

    def batches() -> Iterator[Batch]:
        for block in blocks:
            for number in np.flatnonzero(block.sequences.lengths > MAX_LENGTH):
                raise LimitError(
                    f"{block.names[number]} is too long to align; the limit is {MAX_LENGTH:,}"
                )
            headers.extend(zip(block.names, map(str.strip, block.descriptions), strict=True))
            yield block.sequences

    for aligned in aligner.align(batches(), options, cpu):
        names, descriptions = map(
            list, zip(*(headers.popleft() for _ in aligned.bits), strict=True)
        )
        alignment.add(_part(names, descriptions, aligned))
        progress(len(names))


def _part(names: list[str], descriptions: list[str], aligned: Aligned) -> Part:
    batch, digits, means = aligned.batch, None, [None] * len(names)
    if aligned.confidence is not None:
        digits = confidence_digits(aligned.confidence)
        totals = np.append(0, np.cumsum(aligned.confidence, dtype=float))[batch.offsets]
        means = (np.diff(totals) / np.maximum(batch.lengths, 1)).tolist()
    results: list[tuple[object, ...]] = []
    part = Part(names, descriptions, batch, aligned.labels.astype(np.uint16), digits, results)
    results += zip(
        names,
        batch.lengths.tolist(),
        *(columns.tolist() for columns in part.span()),
        [TRUNCATIONS[mode] for mode in aligned.modes.tolist()],
        aligned.bits.tolist(),
        means,
        [tuple(seconds / len(names) for seconds in aligned.seconds)] * len(names),
        aligned.megabytes.tolist(),
        aligned.other_strand.tolist(),
        strict=True,
    )
    return part


def add_seed(alignment: Alignment, source: Source, use_structure: bool) -> None:
    """Add the rows of the alignment that the model was built from, as they are aligned there."""
    family, name = alignment.family, source_name(source)
    notes = family.annotation
    if not notes.seed_columns:
        raise InputError(f"{notes.name} does not record the columns of its seed").at(name)
    columns = np.array(notes.seed_columns) - 1
    for seed in stockholm.parse_stockholm(read_text(source), name):
        rows, width = seed.codes.shape
        if (
            rows != notes.settings.get("NSEQ")
            or (np.diff(columns, prepend=-1, append=width) <= 0).any()
        ):
            continue
        structure = restrict(seed.columns.get("SS_cons", "." * width), columns.tolist())
        if "<" not in family.consensus or consensus.normalise(structure) == family.consensus:
            break
    else:
        raise InputError(f"this is not the alignment that {notes.name} was built from").at(name)
    is_consensus = np.isin(np.arange(width), columns)
    labels = KINDS * np.cumsum(is_consensus) + np.where(is_consensus, MATCHED, INSERTED)
    present = seed.codes != SKIPPED
    batch = Batch.of_rows(seed.codes)
    own = np.broadcast_to(labels, present.shape)[present].astype(np.uint16)
    alignment.add(Part(seed.names, [""] * rows, batch, own))
    if use_structure:
        alignment.consensus_structure = structure


def warnings(results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        if result.other_strand:
            yield f"{result.name} fits the model far better on its other strand"
        elif result.length and result.bits == -np.inf:
            yield f"{result.name} has no parse, or none that fits in memory, and is all inserted"


def write_score_table(alignment: Alignment, file: TextIO) -> None:
    """Write cmalign's twelve fields for each sequence."""
    longest = max((len(result.name) for result in alignment.each_result()), default=0)
    titles = ["idx", "seq name", "length", "cm from", "cm to", "trunc", "bit sc", "avg pp"]
    titles += ["band calc", "alignment", "total", "mem (Mb)"]
    widths = [max(3, len(str(len(alignment)))), -max(longest, 8), 6, 7, 7, 5, 8, 6, 9, 9, 9, 8]
    line = "  ".join(f"%{width}s" for width in widths) + "\n"
    file.write("# " + line % tuple(titles) + "# " + line % tuple("-" * abs(x) for x in widths))
    for number, result in enumerate(alignment.each_result(), start=1):
        mean = "-" if result.confidence is None else f"{result.confidence:.3f}"
        costs = (f"{x:.2f}" for x in (*result.seconds, sum(result.seconds), result.megabytes))
        file.write("  " + line % (number, *result[:5], f"{result.bits:.2f}", mean, *costs))


def write_insertions(alignment: Alignment, file: TextIO) -> None:
    """Write cmalign's insert file."""
    file.write(
        "# The model and its columns; then each sequence's name, length, first and last column,\n"
        "# and for each insertion the column before it, its first residue and its length.\n"
        f"{'_'.join(alignment.family.annotation.name.split())} {alignment.columns}\n"
    )
    names = stockholm_names(alignment.names)
    for name, (_, *numbers, insertions) in zip(names, alignment.insertions(), strict=True):
        listed = "".join(f"  {column} {first} {length}" for column, first, length in insertions)
        file.write("{} {} {} {}".format(name, *numbers) + listed + "\n")
    file.write("//\n")
