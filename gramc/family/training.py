"""From a seed alignment, or a bare consensus, to a family model."""

import re
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gramc.adp import WeightedGrammar
from gramc.alphabet import RNA, Floats
from gramc.family import priors
from gramc.family.contexts import contexts
from gramc.family.emissions import Emissions
from gramc.family.fitting import rule_chances
from gramc.family.layouts import CUSTOM, layout_of
from gramc.family.options import BuildOptions
from gramc.family.rules import Base
from gramc.family.seed import Seed, read_seed
from gramc.family.tally import pairs, tally
from gramc.formats.family import CUTOFFS, Annotation, Family
from gramc.formats.stockholm import Alignment

BACKGROUND = np.full(4, 0.25)
_NUMBER = re.compile(r"([-+]?[0-9]{1,9}(\.[0-9]*)?)([\s;]|$)")

# Entropy weighting keeps the information of a model within these bounds.
_MOST_PER_COLUMN, _LEAST_IN_ALL = 0.8, 30
_WORTH = 0.85  # The members that are hard to find are more remote than those the priors predict.
_STRETCH = 4  # the most bits by which it changes the effective number of sequences
_SETTINGS = {"PEND": 0.02, "ELSELF": -0.04, "N3OMEGA": 2**-6}  # as tuned: see docs/sensitivity.md
_CUSTOM_PRIOR = 4  # the weight of the default model's rules, against the seed's


class Counts(NamedTuple):
    """Shares of the seed's weight: by rule, and by column as in `Tally`."""

    rules: Floats
    single: Floats
    paired: Floats


class Trainer:
    """Estimates the parameters for one seed, from its own counts or from expected ones."""

    def __init__(self, seed: Seed, annotation: Annotation, options: BuildOptions) -> None:
        self.seed, self.annotation, self.options = seed, annotation, options
        self.layout = layout_of(seed.structure, options.prototype, options.semantics)
        seen = tally(self.layout.structure, seed.rows())
        self.features = priors.feature_table(contexts(self.layout.structure, seen, len(seed.codes)))
        self.counts = Counts(self.layout.counts(seed.rows()), seen.single, seen.paired)

    @classmethod
    def of(cls, alignment: Alignment, name: str, options: BuildOptions) -> "Trainer":
        seed = read_seed(alignment, options.hand, options.noss)
        return cls(seed, _annotation(alignment, seed, name), options)

    def family(self, counts: Counts | None = None) -> Family:
        counts, layout, notes = counts or self.counts, self.layout, self.annotation
        emissions, sequences = self._entropy_weighted(counts)
        weights = np.log2(layout.normalised(self._observed(counts.rules)))
        weighted = WeightedGrammar(layout.grammar, weights, emissions.tables(layout.grammar))
        notes = replace(notes, settings=notes.settings | _SETTINGS | {"EFFN": sequences})
        return Family(
            layout.structure, layout.semantics, layout.prototype, weighted, BACKGROUND, notes
        )

    def _observed(self, shares: Floats) -> Floats:
        if self.layout.prototype == CUSTOM:
            return shares + _CUSTOM_PRIOR * self._default_chances
        prior = priors.rule_prior(self.layout.prior)
        kinds = [prior.kinds[kind] for kind in self.layout.kinds]
        return np.asarray(prior.observed(kinds, self.features[self.layout.sites], shares))

    @cached_property
    def _default_chances(self) -> Floats:
        """A user's prototype has no priors, so the model of the default one takes their place."""
        options = replace(self.options, prototype=None)
        return rule_chances(
            Base(Trainer(self.seed, self.annotation, options).family()), self.layout
        )

    def _entropy_weighted(self, counts: Counts) -> tuple[Emissions, float]:
        """Return the emissions, and the effective number of sequences that they rest on."""
        columns = len(self.layout.structure)
        left, right = pairs(self.layout.structure)
        unpaired = np.setdiff1d(np.arange(columns), [left, right])
        parts = [
            (
                prior := priors.mixture(name),
                own := self.features[sites],
                shares[sites],
                _WORTH * priors.effective(prior.worth, own)[:, None],
            )
            for name, sites, shares in [
                ("single", unpaired, counts.single),
                ("paired", left, counts.paired),
            ]
        ]

        def chances(stretch: float) -> list[Floats]:
            return [
                prior.mean(own, 2**stretch * worth * shares) for prior, own, shares, worth in parts
            ]

        def information(stretch: float) -> float:
            return sum(float(np.sum(x * np.log2(x * x.shape[1]))) for x in chances(stretch))

        usual = information(0)
        if self.options.entropy:
            target = self.options.entropy * columns
        else:
            target = max(min(usual, _MOST_PER_COLUMN * columns), _LEAST_IN_ALL)
        stretch = 0.0
        for step in _STRETCH / 2 ** np.arange(1, 9 * (target != usual)):
            stretch += step if information(stretch) < target else -step
        worth = float(np.median(np.concatenate([each for *_, each in parts] if columns else [[1]])))
        if stretch > 0 and not self.options.entropy:  # A seed is worth no more than its rows.
            stretch = min(stretch, max(float(np.log2(max(len(self.seed.codes), 1) / worth)), 0))
        single, paired = np.zeros((columns, 4)), np.full((columns, 4, 4), 1 / 16)
        single[unpaired], own_pairs = chances(stretch)
        paired[left] = own_pairs.reshape(-1, 4, 4)
        # A residue that has lost its partner is often not the column's own.
        single[left], single[right] = ((paired[left].sum(axis=k) + BACKGROUND) / 2 for k in (2, 1))
        sequences = 2**stretch * worth if len(self.seed.codes) else 0.0
        return Emissions(np.log2(4 * single), np.log2(16 * paired)), sequences


def untrained(structure: str, name: str, options: BuildOptions) -> Family:
    """Return the model of a consensus whose parameters are the priors' means."""
    structure = "." * len(structure) if options.noss else structure
    return Trainer(
        Seed.without_rows(structure), Annotation(name, structure=structure), options
    ).family()


def _annotation(alignment: Alignment, seed: Seed, name: str) -> Annotation:
    kept = seed.codes[:, seed.columns]
    frequencies = [np.einsum("r,rc->c", seed.weights, kept == k) for k in range(len(BACKGROUND))]
    reference = alignment.columns.get("RF")
    return Annotation(
        name=name,
        accession=alignment.features.get("AC", ""),
        description=alignment.features.get("DE", ""),
        structure=seed.structure,
        residues=RNA.decode(np.argmax(frequencies, axis=0).astype(np.uint8)),
        reference="".join(reference[k] for k in seed.columns) if reference else "",
        seed_columns=(seed.columns + 1).tolist(),
        cutoffs=_cutoffs(alignment),
        settings={"NSEQ": len(seed.codes)},
    )


def _cutoffs(alignment: Alignment) -> dict[str, float]:
    """Rfam writes "undefined" where it has none, and Pfam adds a number and a semicolon."""
    found = {tag: _NUMBER.match(alignment.features.get(tag, "")) for tag in CUTOFFS}
    return {tag: float(number[1]) for tag, number in found.items() if number}
