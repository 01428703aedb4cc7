"""The .gramc file: JSON that holds grammars and numbers, and never code. See docs/formats.md."""

import json
import math
import operator
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any, get_args, get_origin

import numpy as np

from gramc.adp import BASE, Call, Grammar, Nonterminal, Term, Terminal, WeightedGrammar
from gramc.alphabet import RNA, Floats
from gramc.errors import GramcError, InputError
from gramc.formats.family import MAX_BITS, Annotation, Family, Semantics
from gramc.formats.files import TEXT_ERRORS, Located, as_text, plain_lines

VERSION = 1

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9]*")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]')  # a string or a bracket


def is_native(start: str) -> bool:
    return start.lstrip().startswith("{")


def native_text(models: Iterable[Family]) -> Iterator[str]:
    """Yield a file's text, with one model on each line."""
    # The opening waits for the first model, so that a build that is refused writes nothing.
    before = opening = f'{{"format": "gramc", "version": {VERSION}, "models": [\n'
    for model in models:
        yield before + json.dumps(_encode(model), separators=(",", ":"), allow_nan=False)
        before = ",\n"
    yield opening * (before is opening)
    yield "\n]}\n"


@dataclass(frozen=True)
class Record:
    """The bytes of one model that `locate` found, not yet checked."""

    piece: bytes
    source: str
    number: int  # from one

    def damaged(self, cause: object) -> InputError:
        return InputError(f"model {self.number} is damaged: {cause}").at(self.source)

    def parse(self) -> Family:
        try:
            return _decode(json.loads(as_text(self.piece)))
        except KeyError as error:
            raise self.damaged(f"{error} is missing") from None
        except (GramcError, ValueError, TypeError, OverflowError) as error:
            raise self.damaged(error) from None


def locate(data: bytes, source: str) -> list[Located]:
    """Find a file's models, however its JSON is laid out."""
    try:
        outline, found = _outline(plain_lines(data).decode(errors=TEXT_ERRORS))
        document = json.loads(outline)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON ({error.msg.lower()}); is the file cut short or edited?"
        raise InputError(cause).at(source, error.lineno) from None
    except (RecursionError, ValueError):
        document = None
    match document:
        case {"format": "gramc", "version": int(version)} if version > VERSION:
            cause = f"format version {version} needs a newer gramc; this one reads {VERSION}"
            raise InputError(cause).at(source)
        case {"format": "gramc", "version": 1, "models": list(models)} if all(
            isinstance(model, dict) for model in models
        ):
            return [found[model["number"]] for model in models]
    raise InputError("this JSON is not a .gramc file").at(source)


def _outline(text: str) -> tuple[str, list[Located]]:
    """Replace each object at the depth of a model by its number, keeping the lines.

    Only one model's values are in memory at a time.
    """
    decoder = json.JSONDecoder()
    parts: list[str] = []
    found: list[Located] = []
    depth = position = copied = end = 0
    line = 1
    while token := _TOKEN.search(text, position):
        if token[0] != "{" or depth != 2:
            depth += (token[0] in "[{") - (token[0] in "]}")
            position = token.end()
            continue
        model, position = decoder.raw_decode(text, token.start())
        before, own = text[copied : token.start()], text[token.start() : position]
        start = end + len(before.encode(errors=TEXT_ERRORS))
        end = start + len(own.encode(errors=TEXT_ERRORS))
        line += before.count("\n")
        parts += before, json.dumps({"number": len(found)}), "\n" * own.count("\n")
        found.append((str(model.get("name")), str(model.get("accession", "")), start, end, line))
        line += len(parts[-1])
        copied = position
    return "".join([*parts, text[copied:]]), found


def _bits_to_json(bits: Floats) -> list[float | None]:
    return [None if value == -math.inf else value for value in bits.ravel().tolist()]


def _bits_from_json(values: object) -> Floats:
    _check(values, list[float | None], "a list of scores")
    bits = np.array(values, dtype=float)
    if (np.abs(bits) > 3 * MAX_BITS).any():
        raise InputError("a score is beyond any probability")
    return np.where(np.isnan(bits), -np.inf, bits)


def _encode(model: Family) -> dict[str, Any]:
    weighted = model.weighted
    numbers: dict[Term, int | None] = {head: k for k, head in enumerate(weighted.grammar.rules)}
    numbers[BASE] = None
    tables = {id(table): table for table in weighted.emissions if table is not None}
    table_numbers = {key: k for k, key in enumerate(tables)}
    rules = []
    for (head, body), bits, table in zip(
        weighted.grammar.numbered, _bits_to_json(weighted.weights), weighted.emissions, strict=True
    ):
        function, arguments, columns = body if isinstance(body, Call) else (None, (body,), ())
        symbols = [numbers[argument] for argument in arguments]
        rules.append(
            [numbers[head], function, symbols, columns, bits, table_numbers.get(id(table))]
        )
    return {
        **vars(model.annotation),
        "consensus": model.consensus,
        "semantics": model.semantics,
        "prototype": model.prototype,
        "background": model.background.tolist(),
        "axiom": numbers[weighted.grammar.axiom],
        "nonterminals": list(weighted.grammar.rules),
        "rules": rules,
        "emissions": [_bits_to_json(table) for table in tables.values()],
    }


def _decode(data: dict[str, Any]) -> Family:
    known = {each.name: each.type for each in fields(Annotation) if each.name in data}
    for key, kind in (
        known | dict.fromkeys(["name", "consensus", "semantics", "prototype"], str)
    ).items():
        _check(data[key], kind, key)
    if data["semantics"] not in get_args(Semantics):
        raise InputError(f"unknown semantics {data['semantics']!r}")
    _check(data["background"], list[float], "background")
    background = np.array(data["background"], dtype=float)
    if background.shape != (4,) or background.min() <= 0 or abs(background.sum() - 1) > 1e-6:
        raise InputError("the background is not a distribution over four residues")
    annotation = Annotation(**{key: data[key] for key in known})
    return Family(
        data["consensus"],
        data["semantics"],
        data["prototype"],
        _grammar(data),
        background,
        annotation,
    )


def _grammar(data: dict[str, Any]) -> WeightedGrammar:
    heads = [Nonterminal(_identifier(name), at) for name, at in data["nonterminals"]]
    _check([head.subscript for head in heads], list[int | None], "a subscript")
    symbols: dict[int | None, Term] = {None: BASE, **dict(enumerate(heads))}
    tables = dict(enumerate(map(_bits_from_json, data["emissions"])))
    shaped: dict[tuple[int, int], Floats] = {}
    bodies: list[list[Term]] = [[] for _ in heads]
    emissions: list[Floats | None] = []
    last = 0
    for head, function, arguments, columns, _, table in data["rules"]:
        if not last <= head < len(heads):
            raise InputError("the rules are not in the order of their nonterminals")
        last = head
        terms = tuple([symbols[argument] for argument in arguments])
        if function is None:
            (body,) = terms
        else:
            body = Call(_identifier(function), terms, tuple(map(operator.index, columns)))
        bodies[head].append(body)
        key = (table, sum(isinstance(term, Terminal) for term in terms))
        if table is not None and key not in shaped:
            shaped[key] = tables[table].reshape((len(RNA.residues),) * key[1])
        emissions.append(shaped.get(key))
    rules = dict(zip(heads, map(tuple, bodies), strict=True))
    axiom = symbols[data["axiom"]]
    if len(rules) != len(heads) or not isinstance(axiom, Nonterminal):
        raise InputError("the nonterminals repeat or lack an axiom")
    weights = _bits_from_json([rule[4] for rule in data["rules"]])
    if (weights > MAX_BITS).any():
        raise InputError("a rule's score is beyond any probability")
    return WeightedGrammar(Grammar(axiom, rules), weights, emissions)


def _identifier(name: str) -> str:
    if not _IDENTIFIER.fullmatch(name):
        raise InputError(f"{name!r} is not a name of letters and digits")
    return name


def _check(value: object, kind: Any, what: str) -> None:
    if not _conforms([value], kind):
        raise InputError(f"{what} is not of the type {kind}")


def _conforms(values: list[Any], kind: Any) -> bool:
    """Tell whether all the JSON values have the annotated type. Floats must be finite."""
    if (container := get_origin(kind)) in (list, dict):
        return all(type(value) is container for value in values) and _conforms(
            [item for value in values for item in (value if container is list else value.values())],
            get_args(kind)[-1],
        )
    allowed = set(get_args(kind) or [kind])
    if float in allowed:
        allowed.add(int)
    return allowed.issuperset(map(type, values)) and all(
        math.isfinite(value) for value in values if type(value) is float
    )
