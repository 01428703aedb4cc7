"""Building models from seed alignments, consensus structures and other models, and saving them."""

import os
from collections.abc import Iterable, Iterator, Sequence

from gramc.errors import InputError
from gramc.family import library
from gramc.formats.family import Semantics
from gramc.formats.files import Path, Source, read_bytes, source_name, writing
from gramc.formats.native import native_text
from gramc.model import Model
from gramc.tasks.build import file_entries, from_consensus


def build(
    source: Source | None = None,
    *,
    consensus: str | None = None,
    rows: Sequence[str] | None = None,
    semantics: Semantics | None = None,
    prototype: str | None = None,
    model: str | None = None,
) -> Model:
    """Build a model from a Stockholm or model file, or from a consensus structure.

    With `consensus`, aligned `rows` of the same width train the model; without them it has default
    parameters. A new model has the trace semantics unless `semantics` says otherwise.
    """
    if source is None and consensus is not None:
        return Model(from_consensus(consensus, rows, semantics, prototype))
    if source is None or consensus is not None or rows is not None:
        raise InputError("give either a seed or model file, or a consensus")
    name = source_name(source)
    entries = file_entries(read_bytes(source), name, semantics, prototype)
    return Model(library.choose_one(entries, model, name))


def build_all(
    source: Source,
    *,
    semantics: Semantics | None = None,
    prototype: str | None = None,
    model: str | None = None,
) -> Iterator[Model]:
    """Build a model for each alignment, or model, in a file."""
    name = source_name(source)
    entries = file_entries(read_bytes(source), name, semantics, prototype)
    return (Model(entry.make()) for entry in library.choose(entries, model, name))


def save(models: Iterable[Model], path: Path | None) -> None:
    """Write models to one .gramc file, or to standard output if `path` is None."""
    if path is not None and os.fspath(path).endswith(".cm"):
        raise InputError("gramc writes .gramc files, which Infernal cannot read").at(
            os.fspath(path)
        )
    with writing(path) as file:
        file.writelines(native_text(model.family for model in models))
