"""Expectation maximisation of a seed's model, and the alignment that it ends with."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from gramc.alphabet import RNA, Batch, Bytes, Floats
from gramc.family.emissions import matched_columns
from gramc.family.options import BuildOptions
from gramc.family.tally import tally
from gramc.family.training import Counts, Trainer
from gramc.formats import stockholm
from gramc.formats.family import Family
from gramc.formats.fasta import Records
from gramc.tasks.align import Aligner, AlignOptions
from gramc.tasks.align_records import align_records
from gramc.tasks.alignment import Alignment
from gramc.tasks.plans import alignment_plans
from gramc.tasks.workers import Workers

_ROUNDS = 20
_SETTLED = 1e-3  # the gain in bits for each column, below which the rounds end
_ROWS_AT_ONCE = 32


def refined(
    seed: stockholm.Alignment, name: str, options: BuildOptions, cpu: int | None
) -> tuple[Family, str, list[float]]:
    """Return the model, its alignment as Stockholm, and the rows' mean bits before each round.

    The consensus stays. Fragments count as the seed aligns them, and are realigned at the end.
    """
    trainer = Trainer.of(seed, name, options)
    layout, weights = trainer.layout, trainer.seed.weights
    whole = np.diff(trainer.seed.known).ravel() == seed.codes.shape[1]
    fragments = replace(trainer.seed, weights=weights * ~whole)
    fixed = Counts(layout.counts(fragments.rows()), *tally(layout.structure, fragments.rows())[:2])
    counts, history = trainer.counts, list[float]()
    for _ in range(_ROUNDS * whole.any()):
        bits, expected = _expected(trainer.family(counts), seed.codes[whole], weights[whole], cpu)
        history.append(bits)
        counts = Counts._make(map(np.add, expected, fixed))
        if len(history) > 1 and bits - history[-2] < _SETTLED * len(layout.structure):
            break
    text = _realigned(trainer.family(counts), seed, not whole.all(), cpu)
    # The priors follow the new alignment's gaps, and the model records its columns.
    (aligned,) = stockholm.parse_stockholm(text, seed.source)
    return Trainer.of(aligned, name, replace(options, hand=True)).family(counts), text, history


def _expected(
    family: Family, rows: Bytes, weights: Floats, cpu: int | None
) -> tuple[float, Counts]:
    aligner, grammar = Aligner(alignment_plans(family, False, False)), family.weighted.grammar
    shares = [slice(*x) for x in pairwise(range(0, len(rows) + _ROWS_AT_ONCE, _ROWS_AT_ONCE))]
    with Workers(cpu) as workers:
        found = list(
            workers.map(lambda x: aligner.expect(Batch.of_rows(rows[x]), weights[x]), shares)
        )
    bits, tallies = np.concatenate([x for x, _ in found]), np.sum([x for _, x in found], axis=0)
    by_rule = aligner.model.rule_counts(tallies)[: len(grammar.numbered)]
    counts = Counts(by_rule, np.zeros((aligner.columns, 4)), np.zeros((aligner.columns, 16)))
    columns = matched_columns(grammar)
    for rule, table in aligner.model.emission_counts(tallies, RNA).items():
        (counts.paired if table.ndim == 2 else counts.single)[columns[rule][0]] += table.ravel()
    return float(np.average(bits, weights=weights)), counts


def _realigned(family: Family, seed: stockholm.Alignment, trunc: bool, cpu: int | None) -> str:
    options = AlignOptions(local=False, trunc=trunc, confidence=False, check_strand=False)
    alignment, aligner = Alignment(family), Aligner(alignment_plans(family, False, trunc))
    records = Records(seed.names, [""] * len(seed.names), Batch.of_rows(seed.codes))
    align_records(alignment, aligner, [records], options, cpu)
    magic, _, rest = alignment.text().split("\n", 2)
    return "\n".join([magic, *(f"#=GF {tag} {text}" for tag, text in seed.features.items()), rest])
