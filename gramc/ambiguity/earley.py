"""Earley's parser, for any grammar. It has the last word on every suspected ambiguity."""

from collections import deque
from collections.abc import Iterator
from typing import TypeAlias

from gramc.ambiguity.cfg import Cfg, Production
from gramc.ambiguity.examples import TooLong

# Even the empty string can need 2^n steps of a grammar with n rules.
_MAX_STEPS = 200_000

# (production, dot, start, end) for part of a rule, or (nonterminal, start, end).
_Node: TypeAlias = tuple[Production, int, int, int] | tuple[int, int, int]
# The ways to derive each node. The first never leads back to the node itself.
_Forest: TypeAlias = dict[_Node, list[tuple[_Node, ...]]]


def parses(cfg: Cfg, text: str) -> Iterator[list[int]]:
    """Yield each derivation of `text` as rule numbers in leftmost order. There may be no end."""
    forest = _forest(cfg, text)
    root = (Cfg.AXIOM, 0, len(text))
    # A plan is the choices made at the first few forks; later forks take their first way.
    plans: deque[tuple[list[int], int, int]] = deque([([], -1, 0)] if root in forest else [])
    while plans:
        earlier, fork, way = plans.popleft()
        choices = [*earlier[:fork], way] if fork >= 0 else []
        rules, forks = [], 0
        pending: list[_Node] = [root]
        while pending:
            ways = forest[node := pending.pop()]
            if len(node) == 4 and node[1] == len(node[0].body):
                rules.append(node[0].number)
                if len(rules) > _MAX_STEPS:
                    raise TooLong
            if len(ways) == 1:
                pending += reversed(ways[0])
                continue
            if forks == len(choices):
                choices.append(0)
                plans += [(choices, forks, other) for other in range(1, len(ways))]
            pending += reversed(ways[choices[forks]])
            forks += 1
        yield rules


def _forest(cfg: Cfg, text: str) -> _Forest:
    forest: _Forest = {}
    masks = {letter: cfg.mask(letter) for letter in set(text)}
    # The items that wait for a nonterminal which starts at a position.
    waiting: dict[tuple[int, int], list[tuple[Production, int, int, int]]] = {}
    agendas: list[list[tuple[Production, int, int, int]]] = [[] for _ in range(len(text) + 1)]

    def add(item: tuple[Production, int, int, int], *way: _Node) -> None:
        if item not in forest:
            forest[item] = []
            agendas[item[3]].append(item)
        forest[item].append(way)

    def predict(head: int, start: int) -> None:
        waiting[head, start] = []
        for production in cfg.alternatives[head]:
            add((production, 0, start, start))

    predict(Cfg.AXIOM, 0)
    for end, agenda in enumerate(agendas):
        for item in agenda:
            production, dot, start, _ = item
            if dot == len(production.body):
                if (done := (production.head, start, end)) not in forest:
                    forest[done] = []
                    for user in waiting[production.head, start]:
                        add((user[0], user[1] + 1, user[2], end), user, done)
                forest[done].append((item,))
            elif (symbol := production.body[dot]) < 0:
                if end < len(text) and ~symbol & masks[text[end]]:
                    add((production, dot + 1, start, end + 1), item)
            else:
                if (symbol, end) not in waiting:
                    predict(symbol, end)
                waiting[symbol, end].append(item)
                if (empty := (symbol, end, end)) in forest:
                    add((production, dot + 1, start, end), item, empty)
    return forest
