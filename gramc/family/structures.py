"""Counting the structures that a consensus allows, without listing them.

A structure is a forest of k pairs, left after deleting pairs from the consensus, spread over 2k of
the query's positions. `forests` has an automaton that reads each such forest in one way.
"""

from dataclasses import dataclass, field
from itertools import compress

from gramc.adp.graphs import components
from gramc.errors import InputError
from gramc.family.consensus import check_size
from gramc.family.forests import (
    TOO_LONG,
    Automaton,
    Job,
    Stems,
    multiloop_automaton,
    stems_of,
    tree_kinds,
)

STRUCTURE_BUDGET = 5_000_000
"""The steps that `count_structures` may take by default: a second or two."""


def count_structures(consensus: str, length: int, *, budget: int | None = STRUCTURE_BUDGET) -> int:
    """Return how many distinct structures the consensus can give to a query of this length.

    Raises LimitError after `budget` steps, which do not depend on the machine. None lifts it.
    """
    if length < 0:
        raise InputError(f"the length must not be negative, but is {length}")
    check_size(len(consensus))
    stems = stems_of(consensus)
    job = Job(stems, min(length // 2, sum(stem.pairs for stem in stems)), budget)
    structures, placements = 0, 1
    for pairs, forests in enumerate(_coefficients(job, _forests(job))):
        structures += job.multiply(forests, placements)
        free = length - 2 * pairs
        placements = job.multiply(placements, free * (free - 1))
        placements //= (2 * pairs + 1) * (2 * pairs + 2)
    return structures


@dataclass(eq=False, slots=True)
class _Series:
    """A polynomial that counts forests by their pairs: the sum of all that is listed here."""

    powers: range = range(0)
    terms: list["_Series"] = field(default_factory=list)
    products: list[tuple["_Series", "_Series"]] = field(default_factory=list)

    def parts(self) -> list["_Series"]:
        return [*self.terms, *(factor for factors in self.products for factor in factors)]


def _forests(job: Job) -> _Series:
    """Return the series of the distinct forests that fit into the whole consensus."""
    inner, groups = multiloop_automaton(job)
    trees = {kind: _Series() for kind in inner.kinds}
    for kind, run in tree_kinds(job, tuple(range(len(job.stems))), 0):
        trees[kind].terms.append(_Series(run))
    _, branched = _paths(inner, trees)
    for hosts, states in groups.items():
        enclosed = _Series(terms=[branched[state] for state in states])
        for kind, run in tree_kinds(job, hosts, min(inner.branched[state] for state in states)):
            trees[kind].products.append((_Series(run), enclosed))
    forests, _ = _paths(Automaton(job, {0: job.hairpins}, inner.kinds), trees)
    return _Series(range(1), list(forests.values()))


def _paths(
    automaton: Automaton, trees: dict[Stems, _Series]
) -> tuple[dict[int, _Series], dict[int, _Series]]:
    """Return the series of the non-empty forests that reach each state: all, and the branched."""
    branched = {state: _Series() for state in automaton.sizes if state != automaton.start}
    forests = {state: _Series(terms=[series]) for state, series in branched.items()}
    unions: dict[int, _Series] = {}
    for state in automaton.sizes:
        steps = automaton.steps(state)
        automaton.job.spend(20 + 2 * len(steps))
        for mask, target in steps:
            if mask not in unions:
                automaton.job.spend(mask.bit_length() // 4)
                kinds = compress(automaton.kinds, map(int, reversed(f"{mask:b}")))
                unions[mask] = _Series(terms=[trees[kind] for kind in kinds])
            if state == automaton.start:
                forests[target].terms.append(unions[mask])
            else:
                branched[target].products.append((forests[state], unions[mask]))
    return forests, branched


def _coefficients(job: Job, series: _Series) -> list[int]:
    """Return the numbers of forests with no pair, one pair and so on.

    A polynomial is held as its value at a power of two so high that coefficients cannot overlap,
    which turns a product of polynomials into one product of integers.
    """
    cycles = components([series], _Series.parts)
    order = [each for (each,) in cycles]  # a forest's parts fit into more stems than it does

    def value(width: int) -> int:
        kept = (1 << width * (job.most_pairs + 1)) - 1 if width else -1
        values: dict[_Series, int] = {}
        for each in order:
            total = sum([job.multiply(values[x], values[y]) for x, y in each.products])
            total += sum([values[term] for term in each.terms])
            if not width:
                total += len(each.powers)
            elif each.powers:
                ones = (1).to_bytes(width // 8, "little") * len(each.powers)
                total += int.from_bytes(ones, "little") << width * each.powers[0]
            values[each] = total & kept
            job.spend((1 + len(each.terms)) * (1 + (total.bit_length() >> 11)), TOO_LONG)
        return values[series]

    # No coefficient exceeds the value at one, or the number of bracket strings.
    size = min(value(0).bit_length(), 2 * job.most_pairs) // 8 + 1
    packed = value(8 * size).to_bytes(size * (job.most_pairs + 1), "little")
    return [int.from_bytes(packed[k : k + size], "little") for k in range(0, len(packed), size)]
