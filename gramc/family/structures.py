"""Counting the structures that a consensus allows, without listing them.

A structure is a forest of k pairs, left after deleting pairs from the consensus, spread over 2k of
the query's positions. Many deletions leave the same forest, so forests are counted by how they fit
into the consensus instead:

- A forest fits into a loop if placing each of its trees in turn, as far left as possible,
  succeeds. All that one tree passes on to the next is how many hairpins are used up.
- That depends only on the tree's *kind*: the set of stems in which its outermost pair can lie.
- A tree is a run of nested pairs around nothing, or around a forest of several trees. Its kind
  follows from the length of the run and the set of multiloops that the forest fits into.

So a deterministic automaton over kinds reads each forest in exactly one way, and counting its paths
counts forests. Its size grows with the consensus's multiloops, not with the query.
"""

import heapq
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

from gramc.adp.graphs import components
from gramc.errors import InputError, LimitError
from gramc.family.consensus import check_size, partners

STRUCTURE_BUDGET = 5_000_000
"""The steps that `count_structures` may take by default: a second or two."""

_TOO_MANY_WAYS = "structures fit into it in too many ways"
_TOO_LONG = "the numbers grow too long"

_Stems = tuple[int, ...]  # stem numbers, in order


def count_structures(consensus: str, length: int, *, budget: int | None = STRUCTURE_BUDGET) -> int:
    """Return how many distinct structures the consensus can give to a query of this length.

    Raises LimitError after `budget` steps, which do not depend on the machine. None lifts it.
    """
    if length < 0:
        raise InputError(f"the length must not be negative, but is {length}")
    check_size(len(consensus))
    stems = _stems(consensus)
    job = _Job(stems, min(length // 2, sum(stem.pairs for stem in stems)), budget)
    structures, placements = 0, 1
    for pairs, forests in enumerate(_coefficients(job, _forests(job))):
        structures += job.multiply(forests, placements)
        free = length - 2 * pairs
        placements = job.multiply(placements, free * (free - 1))
        placements //= (2 * pairs + 1) * (2 * pairs + 2)
    return structures


class _Stem(NamedTuple):
    """Pairs nested without a branch, around hairpins number `first` up to but not `end`."""

    pairs: int
    first: int
    end: int
    children: _Stems


def _stems(consensus: str) -> list[_Stem]:
    """Return the stems in the order that they close. Unpaired columns make no difference."""
    stems: list[_Stem] = []
    loops: list[list[int]] = [[]]
    hairpins = 0
    for column, partner in enumerate(partners(consensus)):
        if partner is None:
            continue
        if column < partner:
            loops.append([])
            continue
        children = loops.pop()
        if len(children) == 1:
            stems[-1] = stems[-1]._replace(pairs=stems[-1].pairs + 1)
        else:
            first = stems[children[0]].first if children else hairpins
            hairpins += not children
            stems.append(_Stem(1, first, hairpins, tuple(children)))
        loops[-1].append(len(stems) - 1)
    return stems


@dataclass
class _Job:
    """What to count, and the steps spent on it so far."""

    stems: list[_Stem]
    most_pairs: int
    budget: int | None
    spent: int = 0

    @property
    def hairpins(self) -> int:
        return self.stems[-1].end if self.stems else 0

    def spend(self, steps: int, cause: str = _TOO_MANY_WAYS) -> None:
        self.spent += steps
        if self.budget is not None and self.spent > self.budget:
            multiloops = sum(bool(stem.children) for stem in self.stems)
            raise LimitError(
                f"counting structures of up to {self.most_pairs:,} pairs takes more than "
                f"{self.budget:,} steps: the consensus has {multiloops:,} multiloops and "
                f"{self.hairpins:,} hairpins, and {cause}; try a shorter length"
            )

    def multiply(self, x: int, y: int) -> int:
        """Pay for a product, and for the memory that it takes, before computing it."""
        short, long = sorted((x.bit_length(), y.bit_length()))
        # Karatsuba's method saves a quarter of the work each time that the factors double.
        halvings = (short >> 12).bit_length()
        work = (short * long >> 18) * 3**halvings >> 2 * halvings
        self.spend(4 + work + (long >> 9), _TOO_LONG)
        return x * y


def _kinds(job: _Job, hosts: _Stems, size: int) -> Iterator[tuple[_Stems, range]]:
    """Yield each kind of tree around a forest, with the numbers of nested pairs that give it.

    The forest has at least `size` pairs, and fits into the loops that `hosts` close.
    """
    room: dict[int, int] = {}
    for number in hosts:
        stem = job.stems[number]
        room[number] = stem.pairs + max([room.get(child, 0) for child in stem.children], default=0)
    job.spend(4 * len(hosts))
    shortest = 1
    for longest in sorted(set(room.values())):
        if size + shortest > job.most_pairs:
            return
        job.spend(len(hosts))
        kind = tuple([number for number in hosts if room[number] >= longest])
        yield kind, range(shortest, min(longest, job.most_pairs - size) + 1)
        shortest = longest + 1


def _leftmost_places(job: _Job, kinds: list[_Stems]) -> list[list[tuple[int, int]]]:
    """For each hairpin, list where a tree placed from there on can first end, and which kinds do.

    Bit k of a mask stands for ``kinds[k]``.
    """
    fitting = [0] * len(job.stems)
    for bit, kind in enumerate(kinds):
        job.spend(len(kind))
        for number in kind:
            fitting[number] |= 1 << bit
    places: list[list[tuple[int, int]]] = [[] for _ in range(job.hairpins + 1)]
    for stem, mask in zip(job.stems, fitting, strict=True):
        places[stem.first].append((stem.end, mask))
    for hairpin in reversed(range(job.hairpins)):
        offers = sorted(places[hairpin] + places[hairpin + 1])
        job.spend(4 + len(offers))
        earliest: dict[int, int] = defaultdict(int)
        placed = 0
        for end, mask in offers:
            if mask & ~placed:
                earliest[end] |= mask & ~placed
                placed |= mask
        places[hairpin] = list(earliest.items())
    return places


class _Automaton:
    """Places a forest's trees from left to right, in several loops at once.

    `loops` maps the first hairpin of each loop to the end of its hairpins. `kinds` gives the pairs
    in the smallest tree of each kind. A set of kinds is a bit mask over `self.kinds`.

    A state holds the next free hairpin of each loop that the forest still fits into. It is a
    number that stands for a linked list, so that states share work on the loops they agree on.
    """

    NOWHERE = 0

    def __init__(self, job: _Job, loops: dict[int, int], kinds: dict[_Stems, int]) -> None:
        self.job = job
        self.loops = loops
        self.kinds = dict(sorted(kinds.items(), key=lambda item: item[1]))
        self._kind_sizes = list(self.kinds.values())
        self._places = _leftmost_places(job, list(self.kinds))
        self._links = [(self.NOWHERE, 0, 0)]  # the rest of the list, a loop, its next free hairpin
        self._states: dict[tuple[int, int, int], int] = {}
        self._known_steps: dict[tuple[int, int], list[tuple[int, int]]] = {}

        self.start = self.NOWHERE
        for first in sorted(loops, key=lambda first: loops[first] - first):
            self.start = self._state((self.start, first, first))
        self.sizes = {self.start: 0}  # the pairs in the smallest forest that reaches each state
        self.branched: dict[int, int] = {}  # likewise, for forests of several trees
        self._explore()

    def free(self, state: int) -> dict[int, int]:
        """Return the next free hairpin of each loop that is left in a state."""
        found = {}
        while state != self.NOWHERE:
            state, loop, hairpin = self._links[state]
            found[loop] = hairpin
        return found

    def steps(self, state: int) -> list[tuple[int, int]]:
        """Divide the kinds that may follow a state into masks, each with the state it leads to."""
        affordable = bisect_right(self._kind_sizes, self.job.most_pairs - self.sizes[state])
        if not affordable:
            return []
        unknown = []
        while state != self.NOWHERE and (state, affordable) not in self._known_steps:
            unknown.append(state)
            state = self._links[state][0]
        steps = self._known_steps.get((state, affordable), [((1 << affordable) - 1, self.NOWHERE)])
        for state in reversed(unknown):
            _, loop, hairpin = self._links[state]
            moves = self._moves(loop, hairpin)
            self.job.spend(10 + len(steps) * (4 + len(moves)) // 4)
            steps = self._known_steps[state, affordable] = [
                (both, target if end is None else self._state((target, loop, end)))
                for mask, target in steps
                for moved, end in moves
                if (both := mask & moved)
            ]
            self.job.spend(len(steps))
        return [step for step in steps if step[1] != self.NOWHERE]

    def _state(self, link: tuple[int, int, int]) -> int:
        if (state := self._states.get(link)) is None:
            state = self._states[link] = len(self._links)
            self._links.append(link)
        return state

    def _moves(self, loop: int, hairpin: int) -> list[tuple[int, int | None]]:
        """Divide all kinds by where their leftmost place in the rest of a loop ends, if any."""
        places = self._places[hairpin]
        self.job.spend(len(places) // 4)
        moves = [(mask, end) for end, mask in places if end <= self.loops[loop]]
        unplaced = (1 << len(self.kinds)) - 1 - sum([mask for mask, _ in moves])
        return [*moves, (unplaced, None)]

    def _explore(self) -> None:
        """Find the states that forests within the size limit reach, by Dijkstra's algorithm."""
        agenda = [(0, self.start)]
        too_many = self.job.most_pairs + 1
        while agenda:
            size, state = heapq.heappop(agenda)
            if size > self.sizes[state]:
                continue
            steps = self.steps(state)
            self.job.spend(8 + len(steps))
            for mask, target in steps:
                grown = size + self._kind_sizes[(mask & -mask).bit_length() - 1]
                if grown < self.sizes.get(target, too_many):
                    self.sizes[target] = grown
                    heapq.heappush(agenda, (grown, target))
                if size and grown < self.branched.get(target, too_many):
                    self.branched[target] = grown


def _multiloop_automaton(job: _Job) -> tuple[_Automaton, dict[_Stems, list[int]]]:
    """Return the automaton over all multiloops, and its branched states by the ones they fit into.

    Forests make new kinds of tree, and those make new forests, so this repeats until none is new.
    """
    # Multiloops that start at the same hairpin place trees alike, and share the widest one's run.
    starting = defaultdict(list)
    for number, stem in enumerate(job.stems):
        if stem.children:
            starting[stem.first].append(number)
    loops = {first: job.stems[numbers[-1]].end for first, numbers in starting.items()}
    kinds = {kind: run[0] for kind, run in _kinds(job, tuple(range(len(job.stems))), 0)}
    while True:
        automaton = _Automaton(job, loops, kinds)
        groups = defaultdict(list)
        for state in automaton.branched:
            free = automaton.free(state)
            near = [(n, hairpin) for first, hairpin in free.items() for n in starting[first]]
            job.spend(4 + len(near))
            hosts = sorted([number for number, hairpin in near if hairpin <= job.stems[number].end])
            groups[tuple(hosts)].append(state)
        grown = dict(kinds)
        for group, states in groups.items():
            size = min(automaton.branched[state] for state in states)
            for kind, run in _kinds(job, group, size):
                grown[kind] = min(size + run[0], grown.get(kind, job.most_pairs))
        if grown == kinds:
            return automaton, groups
        kinds = grown


@dataclass(eq=False, slots=True)
class _Series:
    """A polynomial that counts forests by their pairs: the sum of all that is listed here."""

    powers: range = range(0)
    terms: list["_Series"] = field(default_factory=list)
    products: list[tuple["_Series", "_Series"]] = field(default_factory=list)

    def parts(self) -> list["_Series"]:
        return [*self.terms, *(factor for factors in self.products for factor in factors)]


def _forests(job: _Job) -> _Series:
    """Return the series of the distinct forests that fit into the whole consensus."""
    inner, groups = _multiloop_automaton(job)
    trees = {kind: _Series() for kind in inner.kinds}
    for kind, run in _kinds(job, tuple(range(len(job.stems))), 0):
        trees[kind].terms.append(_Series(run))
    _, branched = _paths(inner, trees)
    for hosts, states in groups.items():
        enclosed = _Series(terms=[branched[state] for state in states])
        for kind, run in _kinds(job, hosts, min(inner.branched[state] for state in states)):
            trees[kind].products.append((_Series(run), enclosed))
    forests, _ = _paths(_Automaton(job, {0: job.hairpins}, inner.kinds), trees)
    return _Series(range(1), list(forests.values()))


def _paths(
    automaton: _Automaton, trees: dict[_Stems, _Series]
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


def _coefficients(job: _Job, series: _Series) -> list[int]:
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
            job.spend((1 + len(each.terms)) * (1 + (total.bit_length() >> 11)), _TOO_LONG)
        return values[series]

    # No coefficient exceeds the value at one, or the number of bracket strings.
    size = min(value(0).bit_length(), 2 * job.most_pairs) // 8 + 1
    packed = value(8 * size).to_bytes(size * (job.most_pairs + 1), "little")
    return [int.from_bytes(packed[k : k + size], "little") for k in range(0, len(packed), size)]
