"""Knuth's LR(1) test. A grammar that a deterministic parser accepts is unambiguous."""

from gramc.ambiguity.cfg import Cfg, Form
from gramc.ambiguity.facts import Facts

# A rule's place in the list of bodies, and the place of the dot. Lookaheads are masks.
_Item = tuple[int, int]


def is_lr1(facts: Facts, budget: int, *, backwards: bool = False) -> bool:
    """Tell whether the canonical automaton, if it has at most `budget` items, has no conflict."""
    cfg = facts.cfg
    step, opening = (-1, facts.last) if backwards else (1, facts.first)
    bodies: list[Form] = [(Cfg.AXIOM,)]
    rules: list[list[int]] = [[] for _ in cfg.alternatives]
    for head, body, _ in cfg.productions:
        rules[head].append(len(bodies))
        bodies.append(body[::step])
    letters = [1 << k for k in range(len(cfg.alphabet))]

    def closure(kernel: frozenset[tuple[_Item, int]]) -> dict[_Item, int]:
        items = dict(kernel)
        pending = list(items)
        while pending:
            rule, dot = item = pending.pop()
            body = bodies[rule]
            if dot < len(body) and body[dot] >= 0:
                rest = body[dot + 1 :]
                ahead = opening(rest[::step]) | (items[item] if facts.nullable(rest) else 0)
                for predicted in rules[body[dot]]:
                    if ahead & ~(known := items.get((predicted, 0), 0)):
                        items[predicted, 0] = known | ahead
                        pending.append((predicted, 0))
        return items

    end_of_input = 1 << len(letters)
    waiting = [frozenset({((0, 0), end_of_input)})]
    seen = set(waiting)
    while waiting:
        items = closure(waiting.pop())
        if (budget := budget - len(items)) < 0:
            return False
        shifted = reduced = 0
        moves: dict[int, list[tuple[_Item, int]]] = {}
        for (rule, dot), ahead in items.items():
            if dot == len(bodies[rule]):
                if reduced & ahead:
                    return False
                reduced |= ahead
                continue
            symbol = bodies[rule][dot]
            shifted |= ~symbol if symbol < 0 else 0
            for read in [symbol] if symbol >= 0 else [~x for x in letters if x & ~symbol]:
                moves.setdefault(read, []).append(((rule, dot + 1), ahead))
        if shifted & reduced:
            return False
        fresh = set(map(frozenset, moves.values())) - seen
        seen |= fresh
        waiting += fresh
    return True
