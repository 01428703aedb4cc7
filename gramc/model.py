"""The model that users hold."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, cast

from gramc.adp import Grammar, analysis, notation
from gramc.alphabet import RNA, Batch, Floats
from gramc.errors import InputError
from gramc.family import library
from gramc.formats.family import Annotation, Family, Semantics
from gramc.formats.fasta import Records
from gramc.formats.files import Path, Source, read_bytes, source_name
from gramc.formats.output import write_folder

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from gramc.ambiguity import Report
    from gramc.compiler.derivations import Deriver
    from gramc.compiler.program import Program
    from gramc.family.background import Background
    from gramc.family.canonical import Meaning
    from gramc.formats.hits import Hit
    from gramc.formats.pictures.svg import Picture
    from gramc.searching import Genome
    from gramc.tasks.align import Aligner
    from gramc.tasks.alignment import Alignment
    from gramc.tasks.draw_folds import Folds
    from gramc.tasks.fold import Fold, Folder
    from gramc.tasks.parse import Parse
    from gramc.tasks.search.queries import Query

Sequences = str | Iterable[str] | Mapping[str, str] | Batch
"""One sequence or many, in any case, with T or U, degenerate codes and gaps."""

ScoreAlgebra = Literal["cyk", "inside"]
Countable = Literal["parses", "alignments", "traces", "structures"]


class Model:
    """An RNA family model. Its kernels are compiled, or fetched from the cache, on first use.

    `cpu` is always a number of threads; None means all available cores.
    """

    def __init__(self, family: Family) -> None:
        self.family = family
        self._programs: dict[tuple[bool, bool], Program] = {}
        self._aligners: dict[tuple[bool, bool], Aligner] = {}
        self._folders: dict[Meaning, Folder] = {}

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {len(self.consensus)} columns, {self.semantics} semantics>"

    def __reduce__(self) -> tuple[type[Model], tuple[Family]]:
        return Model, (self.family,)

    @property
    def name(self) -> str:
        return self.family.annotation.name

    @property
    def consensus(self) -> str:
        """The consensus structure in the paper's notation: ``*``, ``<`` and ``>``."""
        return self.family.consensus

    @property
    def semantics(self) -> Semantics:
        return self.family.semantics

    @property
    def annotation(self) -> Annotation:
        return self.family.annotation

    @property
    def grammar(self) -> Grammar:
        return self.family.weighted.grammar

    @cached_property
    def program(self) -> Program:
        from gramc.compiler.program import Program

        return Program(self.family.weighted)

    def configured(self, local: bool, trunc: bool) -> Program:
        """Return the compiled model, with local or truncated rules if asked."""
        from gramc.compiler.program import Program
        from gramc.family.configure import configure

        if not (local or trunc):
            return self.program
        if (local, trunc) not in self._programs:
            configured = configure(self.family, local, trunc)
            hints = replace(configured.hints, labels=None)
            self._programs[local, trunc] = Program(configured.weighted, hints=hints)
        return self._programs[local, trunc]

    def score(
        self,
        sequences: Sequences,
        *,
        algebra: ScoreAlgebra = "cyk",
        local: bool = False,
        trunc: bool = False,
        background: Background | Source | None = None,
        cpu: int | None = None,
    ) -> Floats:
        """Return each sequence's exact score in bits: of its best parse, or of all its parses.

        With `local`, parts of the model may be skipped; with `trunc`, either end may be missing.
        The odds are against `background`, or the one in that file, if it is given.
        """
        from gramc.tasks.score import Scoring

        scoring = Scoring(self.family, self.configured(local, trunc), algebra, background)
        return scoring.score(encoded(sequences), cpu)

    def parse(self, sequences: Sequences, *, cpu: int | None = None) -> list[Parse | None]:
        """Return each sequence's best parse, or None if it has none."""
        return [each[0] if each else None for each in self._parses(sequences, 1, None, cpu)]

    def best_parses(
        self, sequences: Sequences, k: int, *, cpu: int | None = None
    ) -> list[list[Parse]]:
        """Return each sequence's k best parses in order, or all if it has fewer."""
        return self._parses(sequences, k, None, cpu)

    def sample(
        self, sequences: Sequences, count: int, *, seed: int | None = None, cpu: int | None = None
    ) -> list[list[Parse]]:
        """Return parses of each sequence, drawn independently by their probability given it."""
        return self._parses(sequences, count, _seeded(seed), cpu)

    def fold(
        self,
        sequences: Sequences,
        *,
        semantics: Meaning = "structure",
        budget: float = 1.0,
        cpu: int | None = None,
    ) -> list[Fold | None]:
        """Return each sequence's most likely structure, trace or alignment, or None if it has none.

        Where the best parse does not settle it, a search goes on for up to `budget` seconds.
        """
        return self.folder(semantics).fold(encoded(sequences), budget, cpu)

    def folder(self, semantics: Meaning) -> Folder:
        from gramc.tasks.fold import family_folder

        if semantics not in self._folders:
            self._folders[semantics] = family_folder(self.family, semantics)
        return self._folders[semantics]

    def align(
        self,
        sequences: Sequences,
        *,
        mapali: Source | None = None,
        mapstr: bool = False,
        cpu: int | None = None,
        **options: Any,
    ) -> Alignment:
        """Align sequences, as cmalign does. A mapping's keys name them.

        `options` are the fields of `AlignOptions`. `mapali` is the model's seed, whose rows then
        come first; with `mapstr`, the structure line is the seed's too.
        """
        from gramc.tasks.align import AlignOptions
        from gramc.tasks.align_records import add_seed, align_records
        from gramc.tasks.alignment import Alignment

        chosen, alignment = AlignOptions(**options), Alignment(self.family)
        if mapstr and mapali is None:
            raise InputError("mapstr needs mapali")
        if mapali is not None:
            add_seed(alignment, mapali, mapstr)
        records = named_records(sequences)
        align_records(alignment, self.aligner(chosen.local, chosen.trunc), [records], chosen, cpu)
        return alignment

    def aligner(self, local: bool, trunc: bool) -> Aligner:
        from gramc.tasks.align import Aligner
        from gramc.tasks.plans import Plans

        if (local, trunc) not in self._aligners:
            self._aligners[local, trunc] = Aligner(Plans.of(self.family).alignment(local, trunc))
        return self._aligners[local, trunc]

    def search(self, sequences: Genome, **options: Any) -> list[Hit]:
        """Return the model's hits, the most significant first. See `gramc.search`."""
        from gramc.searching import search

        return search(self, sequences, **options)

    def calibrated(
        self,
        *,
        megabases: float | None = None,
        seed: int = 181,
        cpu: int | None = None,
        executor: Executor | None = None,
    ) -> Model:
        """Return this model with E-value parameters, fitted on so much random genome."""
        from gramc.tasks.search.calibrate import calibration
        from gramc.tasks.workers import Workers

        with Workers(cpu, executor) as workers:
            lines = dict(calibration(self.query, workers, megabases, seed))
        notes = replace(self.annotation, calibration=self.annotation.calibration | lines)
        return Model(replace(self.family, annotation=notes))

    @cached_property
    def query(self) -> Query:
        from gramc.tasks.search.queries import Query

        return Query.of(self.family)

    def posteriors(
        self, sequences: Sequences, *, local: bool = False, trunc: bool = False
    ) -> list[Floats]:
        """Return for each sequence the exact probabilities by [residue, column from one].

        Column 0 is the probability that the residue is in no column.
        """
        from gramc.tasks.posteriors import column_posteriors

        return column_posteriors(self.aligner(local, trunc), encoded(sequences))

    def expected_counts(self, sequences: Sequences) -> Floats:
        """Return by [sequence, rule of `grammar.numbered`] the mean uses in a global parse."""
        from gramc.tasks.posteriors import expected_counts

        return expected_counts(
            self.aligner(False, False), encoded(sequences), len(self.grammar.numbered)
        )

    def check(self, semantics: Meaning | None = None) -> Report:
        """Prove or refute that parses differ in meaning, by default in the model's semantics."""
        from gramc.family.check import check

        return check(self.family, semantics or self.semantics)

    def count(self, length: int, *, of: Countable = "parses", cpu: int | None = None) -> int:
        """Count, for a query of this length, the model's parses or the consensus's whole space."""
        from gramc.tasks.count import count

        return count(self.family, length, of, cpu)

    def emit(self, count: int = 10, *, seed: int | None = None) -> list[str]:
        """Return sequences drawn from the model. The same seed gives the same ones."""
        return list(self.emitting(count, seed=seed))

    def emitting(self, count: int, *, seed: int | None = None) -> Iterator[str]:
        """Yield what `emit` returns, without holding it all."""
        from gramc.compiler.sampler import sample

        if count < 0 or (seed or 0) < 0:
            raise InputError("the number of sequences and the seed cannot be negative")
        batches = sample(self.family.weighted, self.family.background, count, _seeded(seed))
        return (text for batch in batches for text in RNA.texts(batch))

    def cfg(self) -> str:
        """Return the context-free grammar, in the notation of the paper's genCFG."""
        return notation.cfg_text(self.grammar)

    def tree(self) -> str:
        """Return the tree grammar, in the notation of the paper's genCM."""
        return notation.tree_text(self.grammar)

    def summary(self) -> dict[str, Any]:
        """Return what `gramc show --json` prints."""
        notes = self.annotation
        rules, nonterminals = analysis.size(self.grammar)
        return {
            "name": notes.name,
            "accession": notes.accession,
            "description": notes.description,
            "semantics": self.semantics,
            "prototype": self.family.prototype,
            "columns": len(self.consensus),
            "pairs": self.consensus.count("<"),
            "rules": rules,
            "nonterminals": nonterminals,
            "sequences": int(notes.settings.get("NSEQ", 0)),
            "cutoffs": notes.cutoffs,
            "calibration": notes.calibration,
            "residues": notes.residues,
            "structure": notes.structure,
            "consensus": self.consensus,
        }

    def draw(self, folds: Folds | None = None) -> Picture:
        """Draw the consensus structure with its conservation, or what `fold` returned on it."""
        from gramc.tasks.draw import draw_models

        if folds is None:
            return draw_models([self.family])
        from gramc.tasks.draw_folds import draw_on_consensus, named

        return draw_on_consensus(self.family, self.folder, named(folds))

    def _repr_svg_(self) -> str:
        return self.draw().svg

    def save(self, path: Path) -> None:
        from gramc.building import save

        save([self], path)

    def emit_c(self, folder: Path) -> None:
        """Write a C program, with a Makefile, that scores FASTA files with this model."""
        from gramc.compiler.standalone import standalone_files

        write_folder(folder, dict(standalone_files(self.family.weighted)))

    @cached_property
    def _deriver(self) -> Deriver:
        from gramc.compiler.derivations import Deriver

        return Deriver(self.program)

    def _parses(
        self, sequences: Sequences, count: int, seed: int | None, cpu: int | None
    ) -> list[list[Parse]]:
        from gramc.compiler.derivations import Request
        from gramc.tasks.parse import parses

        return parses(self._deriver, encoded(sequences), Request(count, seed), cpu)


def _seeded(seed: int | None) -> int:
    return int.from_bytes(os.urandom(8)) if seed is None else seed


def encoded(sequences: Sequences) -> Batch:
    if isinstance(sequences, Batch):
        return sequences
    if isinstance(sequences, Mapping):
        sequences = sequences.values()
    many = isinstance(sequences, Iterable) and not isinstance(sequences, str)
    texts = list(sequences) if many else [sequences]
    if wrong := [kind.__name__ for kind in set(map(type, texts)) if not issubclass(kind, str)]:
        raise InputError(f"sequences must be strings of residues, not {wrong[0]} values")
    return RNA.encode(cast(list[str], texts))


def named_records(sequences: Sequences) -> Records:
    """Name sequences by a mapping's keys, or else by their numbers from one."""
    batch = encoded(sequences)
    keys = sequences if isinstance(sequences, Mapping) else range(1, len(batch) + 1)
    names = ["_".join(str(key).split()) or "_" for key in keys]
    return Records(names, [""] * len(names), batch)


def fold(
    sequences: Sequences,
    *,
    grammar: Literal["g1", "g5", "g6"] = "g6",
    budget: float = 1.0,
    cpu: int | None = None,
) -> list[Fold | None]:
    """Return each sequence's most likely structure under a plain folding grammar."""
    from gramc.tasks.fold import grammar_folder

    return grammar_folder(grammar).fold(encoded(sequences), budget, cpu)


def load(source: Source, *, model: str | None = None) -> Model:
    """Read a .gramc or .cm file. If it has many models, `model` is the wanted name or accession."""
    name = source_name(source)
    return Model(library.choose_one(library.model_entries(read_bytes(source), name), model, name))


def load_all(source: Source, *, model: str | None = None) -> Iterator[Model]:
    name = source_name(source)
    return (
        Model(entry.make())
        for entry in library.choose(library.model_entries(read_bytes(source), name), model, name)
    )


def draw_all(source: Source, *, model: str | None = None) -> Picture:
    """Draw a file's models. Too many are refused before any is parsed."""
    from gramc.formats.model_size import stated_columns
    from gramc.tasks.draw import check_size, draw_models, size

    data, name = read_bytes(source), source_name(source)
    chosen = library.choose(library.split_models(data, name), model, name)
    check_size(size([stated_columns(data[x.start : x.end], x.format) for x in chosen], 0))
    return draw_models(library.load_stored(data[x.start : x.end], x, name) for x in chosen)
