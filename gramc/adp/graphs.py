"""Graph algorithms that do not recurse: a model of rRNA is thousands of rules deep."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Vertex = TypeVar("Vertex", bound=Hashable)


def reachable(
    roots: Iterable[Vertex], successors: Callable[[Vertex], Iterable[Vertex]]
) -> list[Vertex]:
    """Return the roots and all that they lead to, breadth first."""
    order = list(dict.fromkeys(roots))
    seen = set(order)
    for vertex in order:
        for successor in successors(vertex):
            if successor not in seen:
                seen.add(successor)
                order.append(successor)
    return order


def components(
    roots: Iterable[Vertex], successors: Callable[[Vertex], Iterable[Vertex]]
) -> list[list[Vertex]]:
    """Return the strongly connected components below the roots, each after all that it leads to.

    This is Tarjan's algorithm. Successors are visited in the order given.
    """
    finished = 1 << 62
    low: dict[Vertex, int] = {}
    waiting: list[Vertex] = []
    found: list[list[Vertex]] = []
    for root in roots:
        if root in low:
            continue
        low[root] = 0
        waiting.append(root)
        path = [(root, 0, iter(successors(root)))]
        while path:
            vertex, depth, remaining = path[-1]
            for successor in remaining:
                reach = low.get(successor)
                if reach is None:
                    low[successor] = len(waiting)
                    path.append((successor, len(waiting), iter(successors(successor))))
                    waiting.append(successor)
                    break
                if reach < low[vertex]:
                    low[vertex] = reach
            else:
                path.pop()
                if low[vertex] == depth:
                    found.append(waiting[depth:])
                    del waiting[depth:]
                    for member in found[-1]:
                        low[member] = finished
                elif low[vertex] < low[path[-1][0]]:
                    low[path[-1][0]] = low[vertex]
    return found


def derivable(clauses: Iterable[tuple[Vertex, Sequence[Vertex]]]) -> set[Vertex]:
    """Return all that follows from (conclusion, premises) clauses, in linear time."""
    known: set[Vertex] = set()
    blocked: dict[Vertex, list[tuple[Vertex, Sequence[Vertex]]]] = {}
    pending = list(clauses)
    while pending:
        clause = conclusion, premises = pending.pop()
        if conclusion in known:
            continue
        for premise in premises:
            if premise not in known:
                blocked.setdefault(premise, []).append(clause)
                break
        else:
            known.add(conclusion)
            pending += blocked.pop(conclusion, ())
    return known
