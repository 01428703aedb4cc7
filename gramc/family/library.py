"""Files that hold models or seeds: telling them apart by content, and choosing from them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from gramc.adp import Call
from gramc.errors import GramcError, InputError
from gramc.family import consensus
from gramc.family.cm2adp import cm2adp
from gramc.family.signature import COLUMNS, FAMILY
from gramc.formats import cm, native
from gramc.formats.family import Family
from gramc.formats.files import excerpt


class Entry(NamedTuple):
    """A model that is made only if it is wanted."""

    name: str
    accession: str
    make: Callable[[], Family]


def is_model(text: str) -> bool:
    return cm.is_cm(text) or native.is_native(text)


def model_entries(text: str, source: str) -> list[Entry]:
    if cm.is_cm(text):
        return [
            _entry(each.labels, partial(cm2adp, each)) for each in cm.split_records(text, source)
        ]
    if native.is_native(text):
        return [_entry(x.labels, partial(_checked, x)) for x in native.split_records(text, source)]
    if not text.strip():
        raise InputError("the file is empty").at(source)
    hint = "; build a model from it first" if text.lstrip().startswith("# STOCKHOLM") else ""
    raise InputError(f"expected a .gramc or .cm model, found {excerpt(text)}{hint}").at(source, 1)


def _entry(labels: dict[str, str], make: Callable[[], Family]) -> Entry:
    return Entry(labels.get("NAME", ""), labels.get("ACC", ""), make)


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


def choose(entries: Sequence[Entry], wanted: str | None, source: str) -> Iterator[Family]:
    """Make all the models, or those with the wanted name or accession."""
    chosen = [entry for entry in entries if wanted in (None, entry.name, entry.accession)]
    if not chosen:
        named = "" if wanted is None else f" named {wanted!r}; it has {_names(entries)}"
        raise InputError(f"the file has no model{named}").at(source)
    return (entry.make() for entry in chosen)


def choose_one(entries: Sequence[Entry], wanted: str | None, source: str) -> Family:
    matching = [entry for entry in entries if wanted in (None, entry.name, entry.accession)]
    if len(matching) > 1:
        advice = "choose one with --model NAME" if wanted is None else "their names must differ"
        raise InputError(f"the file has {len(matching)} models ({_names(matching)}); {advice}").at(
            source
        )
    return next(choose(entries, wanted, source))


def _names(entries: Sequence[Entry]) -> str:
    return ", ".join([entry.name for entry in entries[:5]] + ["..."] * (len(entries) > 5))
