"""Searching from Python."""

import io
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from typing import Any

from gramc.formats.files import Source
from gramc.formats.hits import Hit
from gramc.model import Model, Sequences, named_records
from gramc.tasks.search.options import SearchOptions
from gramc.tasks.search.queries import Query, read_queries
from gramc.tasks.search.run import Run
from gramc.tasks.search.targets import Targets
from gramc.tasks.workers import Workers

Models = Model | Iterable[Model] | Source
"""Models, or the file that holds them."""

Genome = Sequences | os.PathLike[str] | io.IOBase
"""Sequences, or a FASTA file as a `pathlib.Path` or an open file. A mapping's keys are names."""


def search(
    models: Models,
    sequences: Genome,
    *,
    cpu: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> list[Hit]:
    """Return each model's hits in turn, the most significant first, as cmsearch does.

    `options` are the fields of `SearchOptions`. With an `executor`, the work runs there, and `cpu`
    is how many tasks it can run at once.
    """
    chosen, queries = SearchOptions(**options), _queries(models, cpu, executor)
    with Workers(cpu, executor) as workers:
        results = Run(queries, chosen, workers).search(_targets(sequences))
        return [hit for result in results for hit in result.hits]


def scan(
    models: Models,
    sequences: Genome,
    *,
    cpu: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Iterator[Hit]:
    """Yield each sequence's hits in turn, as cmscan does. The arguments are those of `search`."""
    chosen, queries = SearchOptions(**options), _queries(models, cpu, executor)

    def hits() -> Iterator[Hit]:
        with Workers(cpu, executor) as workers:
            for result in Run(queries, chosen, workers).scan(_targets(sequences)):
                yield from result.hits

    return hits()


def _queries(models: Any, cpu: int | None, executor: Executor | None) -> list[Query]:
    if isinstance(models, str | os.PathLike | io.IOBase):
        return read_queries(models, cpu=1 if executor else cpu)  # type: ignore[arg-type]
    many = [models] if isinstance(models, Model) else models
    return [model.query.numbered(number) for number, model in enumerate(many)]


def _targets(sequences: Any) -> Targets:
    if isinstance(sequences, os.PathLike | io.IOBase):
        return Targets.read(sequences)  # type: ignore[arg-type]
    records = [named_records(sequences)]
    return Targets(records, lambda: records)
