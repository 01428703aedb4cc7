"""Pictures of folds, by themselves or on their model's consensus."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from gramc.alphabet import RNA
from gramc.compiler.derivations import Request
from gramc.compiler.program import Constrained
from gramc.errors import InputError
from gramc.family.canonical import Meaning
from gramc.family.labels import marks_of_structure
from gramc.family.signature import CONSUMING
from gramc.formats.family import Family
from gramc.formats.pictures.svg import Picture
from gramc.tasks.draw import check_size, draw_rows, no_parse, plain_figure, sheet, size
from gramc.tasks.fold import Fold, Folder
from gramc.tasks.parse import parses

Folds = Fold | Iterable[Fold | None] | Mapping[str, Fold | None]
"""One fold or many. A mapping's keys name them."""

Named = Sequence[tuple[str, Fold | None]]


def named(folds: Folds) -> Named:
    if isinstance(folds, Mapping):
        found = [(str(name), fold) for name, fold in folds.items()]
    else:
        many = folds if isinstance(folds, Iterable) else [folds]
        found = [(f"sequence {number}", fold) for number, fold in enumerate(many, start=1)]
    if not all(isinstance(fold, Fold | None) for _, fold in found):
        raise InputError(
            "to draw sequences, pass model.fold(sequences), or call an alignment's draw"
        )
    return found


def draw_plain(folds: Named) -> Picture:
    check_size(size(_lengths(folds), 0))
    return sheet(
        plain_figure(name, _caption(x), x.sequence, x.structure) if x else no_parse(name)
        for name, x in folds
    )


def draw_on_consensus(
    family: Family, folder: Callable[[Meaning], Folder], folds: Named, cpu: int | None = None
) -> Picture:
    """A structure does not say which columns it matches, so its best parse stands for it."""
    check_size(size(_lengths(folds), len(family.consensus)))
    bare = [fold for _, fold in folds if fold and fold.columns is None]
    spelt = (
        dict(zip(bare, _best_alignments(folder("structure"), bare, cpu), strict=True))
        if bare
        else {}
    )

    def row(fold: Fold) -> str:
        residues = iter(fold.sequence)
        letters = spelt[fold] if fold.columns is None else _spelt(fold.columns.tolist(), family)
        return "".join(
            next(residues).lower() if x == "I" else next(residues) if x in CONSUMING else "-"
            for x in letters
        )

    rows = ((name, _caption(x), row(x)) if x else (name, "", None) for name, x in folds)
    return draw_rows(family, rows)


def _best_alignments(folder: Folder, folds: Sequence[Fold], cpu: int | None) -> list[str]:
    """Return the alignment of the best parse that has each fold's structure."""
    batch = RNA.encode([fold.sequence for fold in folds])
    marks = marks_of_structure("".join(fold.structure for fold in folds))
    found = parses(
        folder.deriver, Constrained(batch.codes, batch.offsets, marks, marks), Request(), cpu
    )
    if not all(found):
        raise InputError("the model cannot give this structure; is the fold another model's?")
    return [parse.alignment for (parse,) in found]


def _spelt(columns: list[int], family: Family) -> str:
    """Spell a trace with M, D and I. Insertions come before the deletions beside them."""
    letters, last = [], 0
    for column in columns:
        letters.append("D" * (column - last - 1) + "M" if column else "I")
        last = column or last
    if last > len(family.consensus):
        raise InputError(f"the model has no column {last}; is the fold another model's?")
    return "".join(letters) + "D" * (len(family.consensus) - last)


def _lengths(folds: Named) -> list[int]:
    return [len(fold.sequence) if fold else 0 for _, fold in folds]


def _caption(fold: Fold) -> str:
    score = (
        f"probability {fold.probability:.3g}" if fold.columns is None else f"{fold.bits:.1f} bits"
    )
    return score + " (unproven)" * (not fold.proven)
