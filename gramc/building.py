"""Building models from seed alignments, consensus structures and other models, and saving them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from gramc.errors import InputError
from gramc.family import library
from gramc.family.options import BuildOptions
from gramc.formats.files import Path, Source, read_bytes, source_name
from gramc.formats.native import native_text
from gramc.formats.output import writing
from gramc.model import Model
from gramc.tasks.build import Training, file_entries, from_consensus

if TYPE_CHECKING:
    from gramc.formats.family import Family
    from gramc.formats.stockholm import Alignment as Seed


def build(
    source: Source | None = None,
    *,
    consensus: str | None = None,
    rows: Sequence[str] | None = None,
    model: str | None = None,
    **options: Any,
) -> Model:
    """Build a model from a Stockholm or model file, or from a consensus structure.

    With `consensus`, aligned `rows` of the same width train the model; without them it has default
    parameters. `options` are the fields of `BuildOptions`.
    """
    if source is None and consensus is not None:
        return Model(from_consensus(consensus, rows, BuildOptions(**options)))
    if source is None or consensus is not None or rows is not None:
        raise InputError("give either a seed or model file, or a consensus")
    return Model(library.choose_one(_entries(source, model, options), model, source_name(source)))


def build_all(source: Source, *, model: str | None = None, **options: Any) -> Iterator[Model]:
    """Build a model for each alignment, or model, in a file."""
    return (Model(entry.make()) for entry in _entries(source, model, options))


class Refined(NamedTuple):
    model: Model
    stockholm: str  # the seed's rows, as the model aligns them
    bits: list[float]  # before each round, the rows' weighted mean Inside score


def refine(
    source: Source, *, model: str | None = None, cpu: int | None = None, **options: Any
) -> list[Refined]:
    """Improve each alignment in a Stockholm file, and its model, by expectation maximisation."""
    from gramc.tasks.refine import refined

    found = []

    def train(seed: Seed, name: str, chosen: BuildOptions) -> Family:
        family, text, bits = refined(seed, name, chosen, cpu)
        found.append(Refined(Model(family), text, bits))
        return family

    for entry in _entries(source, model, options, train):
        entry.make()
    return found


def _entries(
    source: Source, wanted: str | None, options: dict[str, Any], train: Training | None = None
) -> list[library.Entry]:
    name, chosen = source_name(source), BuildOptions(**options)
    entries = library.choose(file_entries(read_bytes(source), name, chosen, train), wanted, name)
    if chosen.name and len(entries) > 1:
        raise InputError(f"one name cannot serve {len(entries)} models; pick one with --model").at(
            name
        )
    return entries


def is_cm_name(path: Path | None) -> bool:
    return bool(path and re.search(r"\.cm(\.gz|\.bz2|\.xz)?$", os.fspath(path), re.IGNORECASE))


def save(models: Iterable[Model], path: Path | None) -> None:
    """Write models to one file: Infernal's format if its name ends in .cm, or else .gramc.

    With no path they go to standard output.
    """
    families = (model.family for model in models)
    with writing(path) as file:
        if is_cm_name(path):
            from gramc.tasks.export import cm_file_text

            file.writelines(map(cm_file_text, families))
        else:
            file.writelines(native_text(families))
