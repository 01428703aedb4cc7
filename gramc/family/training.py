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
from gramc.family.entropy import weighted_emissions
from gramc.family.fitting import rule_chances
from gramc.family.layouts import CUSTOM, layout_of
from gramc.family.options import BuildOptions
from gramc.family.rules import Base
from gramc.family.seed import Seed, read_seed
from gramc.family.tally import tally
from gramc.formats.family import CUTOFFS, Annotation, Family
from gramc.formats.stockholm import Alignment

BACKGROUND = np.full(4, 0.25)
_NUMBER = re.compile(r"([-+]?[0-9]{1,9}(\.[0-9]*)?)([\s;]|$)")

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
        emissions, sequences = weighted_emissions(
            layout.structure, self.features, counts[1:], len(self.seed.codes), self.options.entropy
        )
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
