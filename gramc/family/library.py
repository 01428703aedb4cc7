"""Files that hold models or seeds: telling them apart by content, and choosing from them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from gramc.adp import Call
from gramc.errors import GramcError, InputError
from gramc.family import consensus
from gramc.family.cm2adp import cm2adp
from gramc.family.signature import COLUMNS, FAMILY
from gramc.formats import cm, cm_binary, native
from gramc.formats.calibration import Calibration, with_calibration
from gramc.formats.family import Family
from gramc.formats.files import Format, as_text, excerpt, model_place

_LOCATORS = {"cm": cm.locate, "binary": cm_binary.locate, "gramc": native.locate}


class Stored(NamedTuple):
    """Where a model is in a file's content: at ``data[start:end]``."""

    name: str
    accession: str
    start: int
    end: int
    line: int  # from one; zero in a binary file
    number: int  # from zero
    format: Format


class Entry(NamedTuple):
    """A model that is made only if it is wanted."""

    name: str
    accession: str
    make: Callable[[], Family]


Named = TypeVar("Named", Stored, Entry)


def format_of(data: bytes) -> Format | None:
    if cm_binary.is_binary(data):
        return "binary"
    start = as_text(data[:400])
    return "cm" if cm.is_cm(start) else "gramc" if native.is_native(start) else None


def split_models(data: bytes, source: str) -> list[Stored]:
    """Find the models in a file's content. Each is checked only when it is loaded."""
    if kind := format_of(data):
        located = _LOCATORS[kind](data, source)
        return [Stored(*place, number, kind) for number, place in enumerate(located)]
    text = as_text(data)
    if not text.strip():
        raise InputError("the file is empty").at(source)
    hint = "; build a model from it first" if text.lstrip().startswith("# STOCKHOLM") else ""
    raise InputError(f"expected a .gramc or .cm model, found {excerpt(text)}{hint}").at(source, 1)


def load_stored(piece: bytes, stored: Stored, source: str) -> Family:
    """Make the model whose bytes, ``data[stored.start:stored.end]``, are `piece`."""
    if stored.format == "gramc":
        return _checked(native.Record(piece, source, stored.number + 1))
    if stored.format == "binary":
        return cm2adp(cm_binary.Record(piece, model_place(source, stored.number + 1)))
    return cm2adp(cm.Record(piece, source, stored.line))


def recalibrated(data: bytes, source: str, calibrations: Mapping[int, Calibration]) -> bytes:
    """Return a file's content with new calibrations, by model from zero, and nothing else changed.

    A pressed library's indexes do not fit the result.
    """
    models = split_models(data, source)
    parts: list[bytes | memoryview] = []
    whole, copied = memoryview(data), 0
    for number, calibration in sorted(calibrations.items()):
        try:
            if not 0 <= number < len(models):
                raise InputError("the file has no such model")
            stored = models[number]
            piece = with_calibration(data[stored.start : stored.end], stored.format, calibration)
        except InputError as error:
            raise error.at(model_place(source, number + 1)) from None
        parts += whole[copied : stored.start], piece
        copied = stored.end
    return b"".join([*parts, whole[copied:]])


def model_entries(data: bytes, source: str) -> list[Entry]:
    def make(stored: Stored) -> Family:
        return load_stored(data[stored.start : stored.end], stored, source)

    return [Entry(x.name, x.accession, partial(make, x)) for x in split_models(data, source)]


def _checked(record: native.Record) -> Family:
    """Parse a stored model, and check what the file's syntax alone cannot."""
    family = record.parse()
    notes, columns = family.annotation, len(family.consensus)
    consensus.check_size(columns)
    try:
        if consensus.normalise(notes.structure or family.consensus) != family.consensus:
            raise InputError("its consensus is not its structure")
        if {len(notes.residues), len(notes.reference), len(notes.seed_columns)} - {0, columns}:
            raise InputError("its annotation does not have an entry for each column")
        for _, body in family.weighted.grammar.numbered:
            if isinstance(body, Call):
                if body.function not in FAMILY.sorts:
                    raise InputError(f"it uses the unknown function {body.function!r}")
                FAMILY.checked(body)
                _check_columns(body, columns)
    except GramcError as error:
        raise record.damaged(error) from None
    return family


def _check_columns(call: Call, columns: int) -> None:
    spelt = COLUMNS[call.function].replace("_", "")
    last = columns + (spelt in ("", "I"))
    if len(call.columns) != max(len(spelt), 1) or not all(1 <= x <= last for x in call.columns):
        raise InputError(f"{call.function} cannot belong to the columns {list(call.columns)}")


def choose(entries: Sequence[Named], wanted: str | None, source: str) -> list[Named]:
    """Return all the models, or those with the wanted name or accession."""
    chosen = [entry for entry in entries if wanted in (None, entry.name, entry.accession)]
    if not chosen:
        named = "" if wanted is None else f" named {wanted!r}; it has {_names(entries)}"
        raise InputError(f"the file has no model{named}").at(source)
    return chosen


def choose_one(entries: Sequence[Entry], wanted: str | None, source: str) -> Family:
    matching = choose(entries, wanted, source)
    if len(matching) > 1:
        advice = "choose one with --model NAME" if wanted is None else "their names must differ"
        raise InputError(f"the file has {len(matching)} models ({_names(matching)}); {advice}").at(
            source
        )
    return matching[0].make()


def _names(entries: Sequence[Named]) -> str:
    return ", ".join([entry.name for entry in entries[:5]] + ["..."] * (len(entries) > 5))
