"""Models as a search needs them: a summary at hand, and the rest compiled or fetched on demand."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from gramc.alphabet import Floats
from gramc.errors import InputError
from gramc.formats.files import Source, read_bytes, source_name
from gramc.formats.hits import ModelInfo
from gramc.tasks.helpers import helped
from gramc.tasks.plans import Plans, remembered
from gramc.tasks.workers import Workers

if TYPE_CHECKING:
    from gramc.compiler.chains import Chain
    from gramc.family.library import Stored
    from gramc.formats.family import Family
    from gramc.formats.hmmer import Statistic
    from gramc.formats.legend import Legend


class Summary(NamedTuple):
    """What every search of a model needs, whether or not anything passes its filters."""

    info: ModelInfo
    paired: bool
    imported: bool  # whether it has Infernal's own grammar
    own_filter: bool  # whether its filter profile comes from its own parameters
    longest: int  # W: the longest hit that is expected
    profile_longest: int
    cutoffs: dict[str, float]
    calibration: dict[str, list[float]]
    bias_odds: float
    background: Floats
    statistics: dict[str, Statistic]  # of the filters: MSV, FORWARD and WHOLE
    ungapped: Chain
    local: Chain
    composed: Chain  # for windows of twice the longest hit, as Infernal's are at most


@dataclass(frozen=True)
class Query:
    """Queries are equal if their models are, so that what is loaded for one serves the other."""

    key: str
    family: Callable[[], Family] = field(compare=False)
    summary: Summary = field(compare=False)

    @classmethod
    def of(cls, family: Family) -> Query:
        plans = Plans.of(family)
        return cls(plans.key, plans.family, plans.kept(_summary))

    def numbered(self, number: int) -> Query:
        return replace(self, summary=self.summary._replace(info=self.info._replace(number=number)))

    @property
    def info(self) -> ModelInfo:
        return self.summary.info

    @property
    def plans(self) -> Plans:
        return Plans(self.key, self.family)

    @property
    def reach(self) -> int:
        """The longest stretch that one hit is looked for in."""
        return max(self.summary.longest, self.info.columns * 5 // 4)


def _legend(family: Family) -> Legend:
    from gramc.family.legend import legend_of

    return legend_of(family)


@lru_cache(maxsize=256)
def legend_of(query: Query) -> Legend:
    return query.plans.kept(_legend)


@dataclass(frozen=True)
class _Piece:
    """A function that reads one of a file's models. Pickled, it takes only that model along."""

    data: bytes
    place: tuple[int, int]
    stored: tuple[object, ...]
    source: str

    def __call__(self) -> Family:
        from gramc.family.library import Stored, load_stored

        return load_stored(self.data[slice(*self.place)], Stored._make(self.stored), self.source)

    def summary(self) -> Summary:
        try:
            return _summary(self())
        except InputError as error:
            raise error if str(error).startswith(self.source) else error.at(self.source) from None

    def __reduce__(self) -> tuple[object, ...]:
        own = self.data[slice(*self.place)]
        return _Piece, (own, (0, len(own)), self.stored, self.source)


_Row = tuple[str, tuple[int, int], tuple[object, ...], Summary]  # of a library's index


def read_queries(source: Source, wanted: str | None = None, cpu: int | None = None) -> list[Query]:
    """Return a file's models, or those with the wanted name or accession."""
    data, name = read_bytes(source), source_name(source)

    def index() -> list[_Row]:
        from gramc.family.library import choose, split_models

        def row(stored: Stored) -> _Row:
            piece = _Piece(data, (stored.start, stored.end), tuple(stored), name)
            key = hashlib.sha256(data[stored.start : stored.end]).hexdigest()
            return key, piece.place, piece.stored, helped(piece.summary, key)

        with Workers(cpu) as workers:
            return list(workers.map(row, choose(split_models(data, name), wanted, name)))

    rows = remembered("library", index, hashlib.sha256(data).hexdigest(), wanted)
    return [
        Query(key, _Piece(data, place, stored, name), summary).numbered(number)
        for number, (key, place, stored, summary) in enumerate(rows)
    ]


def _summary(family: Family) -> Summary:
    from gramc.tasks.search.summaries import summarise

    return summarise(family)
