"""An automaton that reads each forest of pairs that a consensus allows in exactly one way.

Many deletions leave the same forest, so forests are counted by how they fit into the consensus
instead:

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
from dataclasses import dataclass
from typing import NamedTuple

from gramc.errors import LimitError
from gramc.family.consensus import partners

_TOO_MANY_WAYS = "structures fit into it in too many ways"
TOO_LONG = "the numbers grow too long"

Stems = tuple[int, ...]  # stem numbers, in order


class _Stem(NamedTuple):
    """Pairs nested without a branch, around hairpins number `first` up to but not `end`."""

    pairs: int
    first: int
    end: int
    children: Stems


def stems_of(consensus: str) -> list[_Stem]:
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
class Job:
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
        self.spend(4 + work + (long >> 9), TOO_LONG)
        return x * y


def tree_kinds(job: Job, hosts: Stems, size: int) -> Iterator[tuple[Stems, range]]:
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


def _leftmost_places(job: Job, kinds: list[Stems]) -> list[list[tuple[int, int]]]:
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


class Automaton:
    """Places a forest's trees from left to right, in several loops at once.

    `loops` maps the first hairpin of each loop to the end of its hairpins. `kinds` gives the pairs
    in the smallest tree of each kind. A set of kinds is a bit mask over `self.kinds`.

    A state holds the next free hairpin of each loop that the forest still fits into. It is a
    number that stands for a linked list, so that states share work on the loops they agree on.
    """

    NOWHERE = 0

    def __init__(self, job: Job, loops: dict[int, int], kinds: dict[Stems, int]) -> None:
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


def multiloop_automaton(job: Job) -> tuple[Automaton, dict[Stems, list[int]]]:
    """Return the automaton over all multiloops, and its branched states by the ones they fit into.

    Forests make new kinds of tree, and those make new forests, so this repeats until none is new.
    """
    # Multiloops that start at the same hairpin place trees alike, and share the widest one's run.
    starting = defaultdict(list)
    for number, stem in enumerate(job.stems):
        if stem.children:
            starting[stem.first].append(number)
    loops = {first: job.stems[numbers[-1]].end for first, numbers in starting.items()}
    kinds = {kind: run[0] for kind, run in tree_kinds(job, tuple(range(len(job.stems))), 0)}
    while True:
        automaton = Automaton(job, loops, kinds)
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
            for kind, run in tree_kinds(job, group, size):
                grown[kind] = min(size + run[0], grown.get(kind, job.most_pairs))
        if grown == kinds:
            return automaton, groups
        kinds = grown
