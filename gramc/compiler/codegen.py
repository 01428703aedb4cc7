"""C for each shape. This decides names, order and expressions; templates/ lays them out."""

from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import NamedTuple

import jinja2

from gramc.compiler.shapes import Kind, Shape
from gramc.compiler.toolchain import resource_folder


class Score(NamedTuple):
    name: str
    function: str
    arguments: str


@dataclass
class Kernel:
    name: str
    comment: list[str]
    setup: list[str] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    uncommon: str = ""  # when the scores cannot be looked up in registers
    body: list[str] = field(default_factory=list)


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(resource_folder("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, **context: object) -> str:
    return _environment().get_template(template + ".jinja").render(**context)


def write_kernel(
    name: str, shape: Shape, constrained: bool, comment: list[str] | None = None
) -> Kernel:
    return _Writer(Kernel(name, comment or []), shape, constrained).kernel


class _Writer:
    """Value k of a shape is the C variable xk, on the strip's spans of length d."""

    def __init__(self, kernel: Kernel, shape: Shape, constrained: bool) -> None:
        self.kernel, self.shape, self.constrained = kernel, shape, constrained
        self.operations = dict(enumerate(shape.operations, start=shape.inputs))
        self.columns, self.weights, self.singles = count(), count(), count()
        self.pairs, self.carries, self.rows = count(), count(), count()
        self.after: list[str] = []  # what the next length needs from this one
        self.copies: dict[int, list[str]] = {}  # what to do as soon as a value is known

        for k in range(shape.inputs):
            kernel.setup.append(f"const vector *in{k} = {self._column()};")
        for k in shape.outputs:
            kernel.setup.append(f"vector *out{k} = {self._column()};")
        if shape.how_many(Kind.PAIR) or shape.how_many(Kind.PEEK):
            kernel.setup.append("const integers right = load_integers(s->codes);")
        if shape.how_many(Kind.ADVANCE):
            kernel.setup.append(
                "const real *carried = s->carried + step->carries * s->carry_stride;"
            )
            kernel.setup.append("real *carries = s->carries + step->carries * s->carry_stride;")
        values = {k: [f"in{k}[d]"] for k in range(shape.inputs)}
        values |= {k: self._terms(k) for k in self.operations}
        for k, (first, *others) in values.items():
            operation = self.operations.get(k)
            choice = "maximum" if operation and operation.best else "plus"
            updates = [f"{choice}(x{k}, {term})" for term in others]
            if operation and operation.nonempty:
                updates.append(f"d ? x{k} : ZERO")
            kernel.body.append(f"{'' if updates else 'const '}vector x{k} = {first};")
            kernel.body += [f"x{k} = {update};" for update in updates]
            kernel.body += self.copies.get(k, [])
        kernel.body += [f"out{k}[d] = x{k};" for k in shape.outputs] + self.after
        if kernel.scores:
            kernel.setup.append("const integer *codes = s->codes;")
            kernel.setup.append("const uint8_t *uncommon = s->uncommon;")
            kernel.uncommon = "(CODES > LANES) & uncommon[d]"
            if shape.how_many(Kind.PAIR):
                kernel.setup.append("const int uncommon_right = uncommon[0];")
                kernel.uncommon = "uncommon[d] | uncommon_right"

    def _column(self) -> str:
        return f"column(s, step, {next(self.columns)})"

    def _terms(self, k: int) -> list[str]:
        """Return the expressions whose sum is value k."""
        kind = self.operations[k].kind
        if kind == Kind.SUM:
            return self._sum(k)
        if kind == Kind.SPLIT:
            return [self._split(k)]
        return [self._advance(k) if kind == Kind.ADVANCE else self._emission(k)]

    def _sum(self, k: int) -> list[str]:
        terms = []
        for operand, weighted in zip(*self.operations[k][1:3], strict=True):
            term = f"x{operand}"
            if weighted:
                w = next(self.weights)
                self.kernel.setup.append(
                    f"const vector w{w} = broadcast(s->weights[step->weights + {w}]);"
                )
                term = f"times(w{w}, {term})"
            source = self.operations.get(operand)
            loops = source is not None and k in source.operands
            multiplies = weighted or (source is not None and source.scored)
            # A bare term goes first, so that products fuse with additions. The one that waits for
            # this sum's previous value goes last, so that the others need not.
            terms.append(((loops, multiplies, operand), term))
        return [term for _, term in sorted(terms)] or ["ZERO"]

    def _emission(self, k: int) -> str:
        kind, (operand,), _, scored = self.operations[k][:4]
        setup, value = self.kernel.setup, f"x{operand}"
        if kind != Kind.PEEK:
            setup.append(f"vector shorter{k} = ZERO;")
            self.after.append(f"shorter{k} = {value};")
            value = f"shorter{k}"
        return f"times({self._score(k)}, {value})" if scored else value

    def _score(self, k: int) -> str:
        kind, setup = self.operations[k].kind, self.kernel.setup
        if kind == Kind.PAIR:
            place = f"(step->pairs + {next(self.pairs)})"
            setup.append(
                f"const lookup table{k} = prepare_lookup(s->pairs + {place} * PAIR_TABLE);"
            )
            self.kernel.scores.append(Score(f"score{k}", "pair_score", f"table{k}, left, right"))
            labels = {"left": f"pair_labels[2 * {place}]", "right": f"pair_labels[2 * {place} + 1]"}
        else:
            place = f"(step->singles + {next(self.singles)})"
            setup.append(f"const lookup table{k} = prepare_lookup(s->singles + {place} * CODES);")
            if kind == Kind.LEFT:
                self.kernel.scores.append(Score(f"score{k}", "single_score", f"table{k}, left"))
            else:
                setup.append(f"const vector score{k} = single_score(table{k}, right, 1);")
            labels = {"left" if kind == Kind.LEFT else "right": f"single_labels[{place}]"}
        score = f"score{k}"
        for side, label in labels.items() if self.constrained else ():
            setup.append(f"const int32_t {side}_label{k} = s->{label};")
            code = "codes + d * SEQUENCES" if side == "left" else "s->codes"
            score = f"if_allowed({score}, {code}, s->bounds_stride, {side}_label{k})"
        return score

    def _advance(self, k: int) -> str:
        (operand,) = self.operations[k].operands
        place = f"{self.shape.how_many(Kind.ADVANCE)} * d + {next(self.carries)}"
        self.kernel.setup.append(f"vector shorter{k} = ZERO;")
        self.after.append(f"shorter{k} = advance(x{operand}, carried, carries, {place});")
        return f"shorter{k}"

    def _split(self, k: int) -> str:
        _, (left, right), (left_empty, right_empty) = self.operations[k][:3]
        self.kernel.setup += [
            f"real *rows{k} = s->rows + (step->rows + {next(self.rows)}) * s->rows_size;",
            f"vector *right{k} = {self._column()};",
        ]
        self.copies.setdefault(left, []).append(f"COPY(rows{k} + d * s->row_stride, &x{left});")
        self.copies.setdefault(right, []).append(f"right{k}[d] = x{right};")
        lengths = f"{int(not right_empty)}, d{'' if left_empty else ' - 1'}"
        return f"split_here(s, rows{k}, right{k}, d, {lengths})"
