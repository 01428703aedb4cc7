"""Which hits overlap better ones, as cmscan's second table format marks them."""

import heapq
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from gramc.errors import InputError
from gramc.formats.files import Source, excerpt, read_text, source_name
from gramc.formats.hit_fields import word
from gramc.formats.hits import Hit


class Overlap(NamedTuple):
    """`best` and `winner` are places in the list of hits, from zero.

    A hit that overlaps a better one, of which `best` is the best, is beaten. It is ``=`` if it
    overlaps an unbeaten hit, of which `winner` is the best, and otherwise ``$``. An unbeaten hit is
    ``^`` if it is another's winner, and otherwise ``*``.
    """

    mark: Literal["*", "^", "=", "$"]
    best: int | None = None
    winner: int | None = None


class _Span(NamedTuple):
    low: int
    high: int
    rank: int


def overlaps(hits: Sequence[Hit], within: Mapping[str, str] | None = None) -> list[Overlap]:
    """Mark hits, which come best first, in O(n log n).

    Hits overlap if they share a residue on one strand. If `within` gives the clans of models,
    they must also be in one clan.
    """
    groups: dict[object, list[_Span]] = {}
    for rank, hit in enumerate(hits):
        if clan := within is None or within.get(word(hit.model.name)):
            span = _Span(min(hit.start, hit.end), max(hit.start, hit.end), rank)
            groups.setdefault((hit.sequence.number, hit.strand, clan), []).append(span)
    found = [Overlap("*")] * len(hits)
    for spans in groups.values():
        spans.sort()
        bests = _best_overlapping(spans, [span.rank for span in spans])
        unbeaten = [x if x == s.rank else len(hits) for s, x in zip(spans, bests, strict=True)]
        for span, best, winner in zip(
            spans, bests, _best_overlapping(spans, unbeaten), strict=True
        ):
            if winner < span.rank:
                found[span.rank], found[winner] = Overlap("=", best, winner), Overlap("^")
            elif best < span.rank:
                found[span.rank] = Overlap("$", best)
    return found


def _best_overlapping(spans: list[_Span], values: list[int]) -> list[int]:
    """For each of the sorted spans, return the least value among itself and those it overlaps."""
    least: list[int] = []
    earlier: list[tuple[int, int]] = []
    for span, value in zip(spans, values, strict=True):
        heapq.heappush(earlier, (value, span.high))
        while earlier[0][1] < span.low:
            heapq.heappop(earlier)
        least.append(earlier[0][0])
    # The later spans that beat all nearer ones, farthest first, by their negated starts.
    later: list[tuple[int, int]] = []
    for k in reversed(range(len(spans))):
        while later and later[-1][1] >= values[k]:
            later.pop()
        later.append((-spans[k].low, values[k]))
        least[k] = min(least[k], later[bisect_left(later, (-spans[k].high,))][1])
    return least


def shared_fractions(one: Hit, other: Hit) -> tuple[float, float]:
    """Return how much of each hit lies in the other."""
    (a, b), (c, d) = sorted((one.start, one.end)), sorted((other.start, other.end))
    shared = max(min(b, d) - max(a, c) + 1, 0)
    return shared / (b - a + 1), shared / (d - c + 1)


def read_clans(source: Source) -> dict[str, str]:
    """Return each model's clan, from lines with a clan's name and then those of its models."""
    name, clans = source_name(source), dict[str, str]()
    lines: dict[str, int] = {}
    for number, line in enumerate(read_text(source).split("\n"), start=1):
        if not (words := line.partition("#")[0].split()):
            continue
        clan, *models = words
        if not models or "\0" in line:
            cause = f"expected a clan's name and then its models' names, found {excerpt(line)}"
            raise InputError(cause).at(name, number)
        if lines.setdefault(clan, number) != number:
            raise InputError(f"the clan {clan} is also on line {lines[clan]}").at(name, number)
        for model in models:
            if (other := clans.setdefault(model, clan)) != clan:
                cause = f"{model} is already in the clan {other}, on line {lines[other]}"
                raise InputError(cause).at(name, number)
    if not clans:
        raise InputError("the file has no clans").at(name)
    return clans
