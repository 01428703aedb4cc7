"""C for each shape on banded blocks: its inside values, and by reversing its data flow, outside.

A shape is linear: each value is a sum of terms, and a term is another value, times a factor, from
the same span or a neighbouring one. Outside values obey the same terms with source and target
exchanged, visited in the opposite order. So one writer serves both.
"""

from dataclasses import dataclass, field
from itertools import count
from typing import Literal, NamedTuple

from gramc.adp.graphs import components
from gramc.compiler.shapes import Kind, Shape, places
from gramc.errors import GrammarError


class Term(NamedTuple):
    target: int
    source: int
    factor: str | None = None
    move: Literal["row", "lane"] | None = None


@dataclass
class BlockKernel:
    name: str
    reversed: bool
    setup: list[str] = field(default_factory=list)
    strip: list[str] = field(default_factory=list)  # for each vector of ends
    body: list[str] = field(default_factory=list)  # for each start


def write_block_kernel(name: str, shape: Shape, positional: bool) -> BlockKernel:
    return _Writer(BlockKernel(name, shape.reversed), shape, positional).kernel


def _product(factor: str | None, value: str | None) -> str:
    return f"times({factor}, {value})" if factor and value else factor or value or "ONE"


def _sum(terms: list[str]) -> str:
    total, *others = terms or ["ZERO"]
    for term in others:
        total = f"plus({total}, {term})"
    return total


class _Writer:
    """Value k of a shape is the C variable xk."""

    def __init__(self, kernel: BlockKernel, shape: Shape, positional: bool) -> None:
        self.kernel, self.shape, self.positional = kernel, shape, positional
        self.direction = -1 if shape.reversed else 1
        self.after: list[str] = []
        terms = self._inside_terms()
        if shape.reversed:
            terms = [term._replace(target=term.source, source=term.target) for term in terms]
        self.given = shape.outputs if shape.reversed else range(shape.inputs)
        kernel.setup += [
            f"const vector *given{k} = b->given[{n}];" for n, k in enumerate(self.given)
        ]
        self.place = places(shape)
        self.terms: list[list[Term]] = [[] for _ in self.place]
        for term in terms:
            self.terms[term.target].append(term)

        for cycle in components(range(len(self.place)), lambda k: self._sources(k, None, "lane")):
            if len(cycle) == 1 and cycle[0] not in self._sources(cycle[0], "lane"):
                self._define(cycle[0], self._parts(cycle[0], set()))
            else:
                self._scan(set(cycle))
        kernel.body += self.after

    def _sources(self, k: int, *moves: str | None) -> list[int]:
        return [term.source for term in self.terms[k] if term.move in moves]

    def _inside_terms(self) -> list[Term]:
        kernel, terms = self.kernel, list[Term]()
        weights, singles, pairs = count(), count(), count()
        if self.shape.how_many(Kind.PAIR):
            kernel.strip.append("const int uncommon = has_uncommon(b, j);")
        for k, operation in enumerate(self.shape.operations, start=self.shape.inputs):
            kind, operands, score = operation.kind, operation.operands, f"score{k}"
            if kind == Kind.SUM:
                for operand, weighted in zip(operands, operation.flags, strict=True):
                    factor = None
                    if weighted and not self.positional:
                        factor = f"w{(w := next(weights))}"
                        kernel.setup.append(f"const vector {factor} = broadcast(b->weights[{w}]);")
                    terms.append(Term(k, operand, factor))
            elif kind == Kind.ADVANCE:
                terms.append(Term(k, operands[0], None, "lane"))
            elif kind == Kind.PEEK:
                kernel.strip.append(f"const vector {score} = right_score(b, {next(singles)}, j);")
                terms.append(Term(k, operands[0], score))
            elif kind == Kind.SPLIT:
                raise GrammarError("a grammar whose splits are recursive cannot be banded")
            else:
                if kind == Kind.PAIR:
                    kernel.body.append(
                        f"const vector {score} = both_score(b, {next(pairs)}, i, j, uncommon);"
                    )
                elif operation.scored:
                    kernel.body.append(f"const vector {score} = left_score(b, {next(singles)}, i);")
                terms.append(Term(k, operands[0], score if operation.scored else None, "row"))
        return terms

    def _cell(self, k: int) -> str:
        place = self.place[k]
        return f"kept[{place} * size]" if place >= 0 else f"rest[{~place} * size]"

    def _carry(self, source: int) -> str:
        return f"carry_into(&{self._cell(source)}, v, vectors, {self.direction})"

    def _parts(self, k: int, excluded: set[int]) -> list[str]:
        """Return the terms of value k, but for those from `excluded` values in the same row."""
        parts, late = [f"given{k}[here]"] if k in self.given else [], []
        for _, source, factor, move in sorted(
            self.terms[k], key=lambda term: term.factor is not None
        ):
            if move == "row":
                # The emission is on the longer span, which comes later only for inside values.
                held, (early, then) = f"held{len(self.after)}", (None, factor)[:: self.direction]
                self.kernel.strip.append(f"vector {held} = ZERO;")
                self.after.append(f"{held} = {_product(early, f'x{source}')};")
                late.append(_product(then, held))
            elif source not in excluded and move == "lane":
                late.append(f"moved(x{source}, {self.direction}, {self._carry(source)})")
            elif source not in excluded:
                parts.append(_product(factor, f"x{source}"))
        return parts + late

    def _masked(self, k: int, parts: list[str]) -> str:
        operations = self.shape.operations
        nonempty = k >= self.shape.inputs and operations[k - self.shape.inputs].nonempty
        return f"unless_empty({_sum(parts)}, i, j)" if nonempty else _sum(parts)

    def _define(self, k: int, parts: list[str]) -> None:
        body, value = self.kernel.body, self._masked(k, parts)
        body.append(f"const vector x{k} = {value};")
        if self.shape.reversed or k >= self.shape.inputs:
            body.append(f"{self._cell(k)} = x{k};")
        if self.place[k] >= 0:
            body.append(f"top = maximum(top, x{k});")

    def _scan(self, members: set[int]) -> None:
        """Write a loop along the lanes. Each member is a base plus a gain times the moved value."""
        kernel = self.kernel
        crossing = [
            x for k in members for x in self.terms[k] if x.move == "lane" and x.source in members
        ]
        if len(crossing) != 1:
            raise GrammarError("a loop that emits on the right in two places cannot be banded")
        ((entry, last, _, _),) = crossing
        order = components(
            sorted(members), lambda k: [x for x in self._sources(k, None) if x in members]
        )
        bases: dict[int, str | None] = {}
        gains: dict[int, str | None] = {}  # None means one
        for (k,) in order:
            inner = [x for x in self.terms[k] if x.move is None and x.source in members]
            parts = self._parts(k, members)
            parts += [_product(x.factor, base) for x in inner if (base := bases[x.source])]
            bases[k] = f"base{k}" if parts else None
            if parts:
                kernel.body.append(f"const vector base{k} = {self._masked(k, parts)};")
            gain = _sum(
                ["ONE"] * (k == entry) + [_product(x.factor, gains[x.source]) for x in inner]
            )
            gains[k] = None if gain == "ONE" else f"gain{k}"
            if gains[k]:
                kernel.strip.append(f"const vector gain{k} = {gain};")
        arguments = (
            bases[last] or "ZERO",
            gains[last] or "ONE",
            self._carry(last),
            str(self.direction),
        )
        kernel.body.append(f"const vector moved{entry} = scanned({', '.join(arguments)});")
        for (k,) in order:
            self._define(k, [x for x in (bases[k], _product(gains[k], f"moved{entry}")) if x])
