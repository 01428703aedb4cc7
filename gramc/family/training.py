"""From a seed alignment, or a bare consensus, to a family model."""

import re

import numpy as np

from gramc.adp import Call, Grammar, WeightedGrammar
from gramc.alphabet import RNA, Floats
from gramc.family import consensus
from gramc.family.counts import Counts, count_rules
from gramc.family.generate import origins, specialise
from gramc.family.prototypes import prototype
from gramc.family.seed import Seed, read_seed
from gramc.formats.family import CUTOFFS, Annotation, Family, Semantics
from gramc.formats.stockholm import Alignment

BACKGROUND = np.full(4, 0.25)
_NUMBER = re.compile(r"([-+]?[0-9]{1,9}(\.[0-9]*)?)([\s;]|$)")

# The prior, as pseudocounts: about two sequences that follow the consensus and pair canonically.
_RULE_PRIOR = {"ins": 0.1, "del": 0.1, "Lr": 0.02, "lR": 0.02, "bg": 0.1}
_OTHER_RULES = 2.0
_EMISSION_PRIOR = {
    1: np.full(4, 0.5),
    2: np.array(
        [
            [0.02, 0.02, 0.02, 0.35],
            [0.02, 0.02, 0.50, 0.02],
            [0.02, 0.50, 0.02, 0.12],
            [0.35, 0.02, 0.12, 0.02],
        ]
    ),
}


def train(alignment: Alignment, name: str, semantics: Semantics, prototype_name: str) -> Family:
    grammar = prototype(prototype_name, semantics)
    seed = read_seed(alignment)
    counts = count_rules(grammar, semantics, seed)
    return _family(prototype_name, semantics, counts, _annotation(alignment, seed, name))


def untrained(structure: str, name: str, semantics: Semantics, prototype_name: str) -> Family:
    """Return the model of a consensus whose parameters are the prior's mean."""
    consensus.check_size(len(structure))
    counts = Counts.zero(prototype(prototype_name, semantics), len(structure))
    return _family(prototype_name, semantics, counts, Annotation(name, structure=structure))


def _family(name: str, semantics: Semantics, counts: Counts, annotation: Annotation) -> Family:
    structure = consensus.normalise(annotation.structure)
    weighted = estimate(prototype(name, semantics), structure, counts)
    return Family(structure, semantics, name, weighted, BACKGROUND, annotation)


def estimate(prototype: Grammar, structure: str, counts: Counts) -> WeightedGrammar:
    """Specialise a prototype, with the posterior means of its parameters."""
    grammar = specialise(prototype, structure)
    sites, sources = origins(prototype, structure)
    prior = [
        _RULE_PRIOR.get(body.function, _OTHER_RULES) if isinstance(body, Call) else _OTHER_RULES
        for _, body in prototype.numbered
    ]
    observed = (counts.rules + prior)[sites, sources]
    heads = np.repeat(np.arange(len(grammar.rules)), list(map(len, grammar.rules.values())))
    weights = np.log2(observed / np.bincount(heads, observed)[heads])
    odds = {source: _log_odds(table) for source, table in counts.emissions.items()}
    emissions = [
        odds[source][site] if source in odds else None
        for site, source in zip(sites, sources, strict=True)
    ]
    return WeightedGrammar(grammar, weights, emissions)


def _log_odds(counts: Floats) -> Floats:
    axes = tuple(range(1, counts.ndim))
    observed = counts + _EMISSION_PRIOR[len(axes)]
    null = BACKGROUND if len(axes) == 1 else np.outer(BACKGROUND, BACKGROUND)
    return np.asarray(np.log2(observed / observed.sum(axis=axes, keepdims=True) / null))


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
