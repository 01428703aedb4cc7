"""C for a link: some columns of a chain at one position, with a window in each lane."""

from dataclasses import dataclass, field
from functools import reduce

from gramc.adp.graphs import components
from gramc.compiler.links import ANY_RESIDUE, NO_RESIDUE, Link, Move

Value = tuple[str, int]  # a nonterminal, and its column in the block


@dataclass
class ChainKernel:
    constants: dict[str, int]
    comment: list[str]
    setup: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)


def write_chain_kernel(link: Link, columns: int, floored: bool) -> ChainKernel:
    """If `floored`, no value falls below the semiring's one, so ε rules and weights are idle."""
    weighted = [move for move in link.moves if move.weighted]
    scored = [move for move in link.moves if move.scored]
    handed = sorted({move.child for move in link.moves if move.onward and move.child})
    constants = {"WEIGHTS": len(weighted), "TABLES": len(scored), "HANDED": len(handed)}
    constants |= {"BLOCK_COLUMNS": columns, "ANY_RESIDUE": ANY_RESIDUE, "NO_RESIDUE": NO_RESIDUE}
    kernel = ChainKernel(constants, list(map(_rule_text, link.moves)))
    setup, body, delayed = kernel.setup, kernel.body, dict[str, None]()

    def own(value: Value) -> list[Move]:
        return [x for x in link.moves if x.head == value[0] and (x.child or not floored)]

    def same_position(value: Value) -> list[Value]:
        moves = own(value) if value[1] < columns else []
        return [(x.child, value[1] + x.onward) for x in moves if x.child and not x.emits]

    def term(move: Move, column: int) -> str:
        text = f"{move.child}{column + move.onward}" if move.child else ""
        if move.emits:
            delayed[text] = None
            text = f"later_{text}"
        if move.scored:
            k = column * len(scored) + scored.index(move)
            setup.append(f"const lookup table{k} = prepare_lookup(tables + {k} * CODES);")
            return f"times(look_up(table{k}, code, NO_RESIDUE + 1), {text})"
        if move.weighted and not (floored and move.head == link.axiom):
            k = column * len(weighted) + weighted.index(move)
            setup.append(f"const vector w{k} = broadcast(weights[{k}]);")
            return f"times(w{k}, {text})" if text else f"w{k}"
        return text or "ONE"

    body += [f"const vector {name}{columns} = handed[{k}];" for k, name in enumerate(handed)]
    heads = dict.fromkeys(move.head for move in link.moves)
    values = [(name, column) for column in range(columns) for name in heads]
    for ((name, column),) in components(values, same_position):
        if column < columns:
            # Bare terms go first, so that products fuse with the additions.
            terms = sorted((term(x, column) for x in own((name, column))), key=lambda x: "(" in x)
            body.append(f"const vector {name}{column} = {_total(terms)};")
    starts = [f"{link.axiom}{column}" for column in range(columns)]
    body.append(f"sum = plus(sum, plus({_total(starts[::2])}, {_total(starts[1::2])}));")
    body += [f"handed[{k}] = {name}0;" for k, name in enumerate(handed)]
    setup += [f"vector later_{name} = ZERO;" for name in delayed]
    body += [f"later_{name} = {name};" for name in delayed]
    return kernel


def _total(terms: list[str]) -> str:
    return reduce("plus({}, {})".format, terms)


def _rule_text(move: Move) -> str:
    child = f"{move.child}{'_1' * move.onward}" if move.child else "ε"
    return f"{move.head} -> {'a ' * move.emits}{child}"
