"""Models from whatever a user has: seeds, a consensus, or other models."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from gramc.alphabet import RNA
from gramc.errors import InputError
from gramc.family.fitting import fitted
from gramc.family.layouts import layout_of
from gramc.family.library import Entry, format_of, model_entries
from gramc.family.options import BuildOptions
from gramc.family.prototypes import PROTOTYPES
from gramc.family.training import Trainer, untrained
from gramc.formats.family import Family
from gramc.formats.files import as_text
from gramc.formats.stockholm import Alignment, parse_stockholm

Training = Callable[[Alignment, str, BuildOptions], Family]


def trained(alignment: Alignment, name: str, options: BuildOptions) -> Family:
    return Trainer.of(alignment, name, options).family()


def file_entries(
    data: bytes, source: str, options: BuildOptions, train: Training | None = None
) -> list[Entry]:
    """A file of models is refused if `train` is given, or an option that only a seed can use."""
    if format_of(data) or not (text := as_text(data)).strip():
        entries = model_entries(data, source)
        if train or options.hand or options.noss or options.entropy:
            cause = "--hand, --noss, --entropy and --refine need a seed alignment, not a model"
            raise InputError(cause).at(source)
        return [entry._replace(make=partial(_converted, entry, options)) for entry in entries]
    alignments = list(parse_stockholm(text, source))
    stem = os.path.basename(source).partition(".")[0] or "model"
    entries = []
    for number, alignment in enumerate(alignments, start=1):
        fallback = stem if len(alignments) == 1 else f"{stem}-{number}"
        name = "_".join((alignment.features.get("ID") or fallback).split())
        make = partial(train or trained, alignment, options.name or name, options)
        entries.append(Entry(name, alignment.features.get("AC", ""), make))
    return entries


def from_consensus(structure: str, rows: Sequence[str] | None, options: BuildOptions) -> Family:
    """Build from a structure, and from the aligned rows that it annotates if there are any."""
    if options.hand:
        raise InputError("--hand needs a seed alignment with an RF line")
    name = options.name or "consensus"
    if not rows:
        return untrained(structure, name, options)
    for number, row in enumerate(rows, start=1):
        if len(row) != len(structure):
            raise InputError(
                f"row {number} has {len(row)} columns; the consensus, {len(structure)}"
            )
    codes = RNA.translate(rows).reshape(len(rows), len(structure))
    return trained(Alignment(codes, {}, {"SS_cons": structure}, "the rows", {}), name, options)


def _converted(entry: Entry, options: BuildOptions) -> Family:
    family = entry.make()
    if options.name:
        family = replace(family, annotation=replace(family.annotation, name=options.name))
    same = options.prototype in (None, family.prototype)
    if same and options.semantics in (None, family.semantics):
        return family
    prototype = options.prototype or (family.prototype if family.prototype in PROTOTYPES else None)
    return fitted(family, layout_of(family.consensus, prototype, options.semantics))
