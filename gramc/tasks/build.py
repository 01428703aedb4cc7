"""Models from whatever a user has: seeds, a consensus, or other models."""

import os
from collections.abc import Sequence
from functools import partial

from gramc.alphabet import RNA
from gramc.errors import InputError
from gramc.family.library import Entry, format_of, model_entries
from gramc.family.prototypes import DEFAULT_PROTOTYPE
from gramc.family.training import train, untrained
from gramc.formats.family import Family, Semantics
from gramc.formats.files import as_text
from gramc.formats.stockholm import Alignment, parse_stockholm


def file_entries(
    data: bytes, source: str, semantics: Semantics | None, prototype: str | None
) -> list[Entry]:
    if format_of(data) or not (text := as_text(data)).strip():
        return [
            entry._replace(make=partial(_unchanged, entry, source, semantics, prototype))
            for entry in model_entries(data, source)
        ]
    alignments = list(parse_stockholm(text, source))
    stem = os.path.basename(source).partition(".")[0] or "model"
    entries = []
    for number, alignment in enumerate(alignments, start=1):
        fallback = stem if len(alignments) == 1 else f"{stem}-{number}"
        name = "_".join((alignment.features.get("ID") or fallback).split())
        make = partial(train, alignment, name, semantics or "trace", prototype or DEFAULT_PROTOTYPE)
        entries.append(Entry(name, alignment.features.get("AC", ""), make))
    return entries


def from_consensus(
    structure: str, rows: Sequence[str] | None, semantics: Semantics | None, prototype: str | None
) -> Family:
    """Build from a structure, and from the aligned rows that it annotates if there are any."""
    options = ("consensus", semantics or "trace", prototype or DEFAULT_PROTOTYPE)
    if not rows:
        return untrained(structure, *options)
    for number, row in enumerate(rows, start=1):
        if len(row) != len(structure):
            raise InputError(
                f"row {number} has {len(row)} columns; the consensus, {len(structure)}"
            )
    codes = RNA.translate(rows).reshape(len(rows), len(structure))
    return train(Alignment(codes, {}, {"SS_cons": structure}, "the rows", {}), *options)


def _unchanged(
    entry: Entry, source: str, semantics: Semantics | None, prototype: str | None
) -> Family:
    family = entry.make()
    if semantics not in (None, family.semantics) or prototype not in (None, family.prototype):
        raise InputError(
            f"{entry.name} has the {family.semantics} semantics and the {family.prototype} "
            "prototype; to change either, build from its seed alignment"
        ).at(source)
    return family
