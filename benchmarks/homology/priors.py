"""Estimate gramc/family/priors.json from Rfam's seeds.

The priors are those under which a seed's posterior means best predict its remote rows. Only the
families of the priors part are read: none of rmark-2's, their clans, or the other benchmark's.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import torch

from benchmarks.homology.splits import REMOTE, families, split
from gramc.alphabet import Floats
from gramc.family import cm2adp, consensus, priors
from gramc.family.contexts import contexts
from gramc.family.layouts import layout_of
from gramc.family.prototypes import PROTOTYPES
from gramc.family.seed import Seed, read_seed
from gramc.family.tally import pairs, tally
from gramc.formats.family import Semantics

_COMPONENTS = {"single": 8, "paired": 14}
_SPLITS = [(REMOTE, 1.0), (REMOTE, 1.0), (0.7, 0.4)]  # the identity limit, and the weight
_STEPS, _BATCH, _SHRINKAGE = 1000, 2048, 2.0


class Example(NamedTuple):
    """A training set, and the remote rows on its consensus columns, weighted for the fit."""

    trained: Seed
    tested: Seed
    features: dict[str, Floats]

    @property
    def table(self) -> Floats:
        return np.stack(list(self.features.values()), axis=1)


def examples(data: Path, part: str) -> Iterator[Example]:
    """Each family also gives a small seed of up to three rows, as users bring those too."""
    random = np.random.default_rng(1)
    for family in families(data, part):
        for shuffle, (limit, weight) in enumerate(_SPLITS):
            if not (own := split(family, limit, shuffle)):
                continue
            few = random.permutation(own.trained)[: random.integers(1, 4)]
            for rows, share in [(own.trained, 1.0), (few, 0.3)][: 1 + (shuffle == 0)]:
                trained, tested = read_seed(own.rows(rows)), read_seed(own.rows(own.tested))
                weights = tested.weights * share * weight * np.sqrt(len(own.tested))
                tested = replace(tested, weights=weights, columns=trained.columns)
                if len(rows) < 4 and random.random() < 0.1:
                    trained = Seed.without_rows(trained.structure)
                structure = consensus.normalise(trained.structure)
                seen = tally(structure, trained.rows())
                yield Example(trained, tested, contexts(structure, seen, len(trained.codes)))


def _tensor(arrays: Sequence[Floats]) -> torch.Tensor:
    return torch.from_numpy(np.concatenate(arrays).astype(np.float32))


def _descend(
    parameters: list[torch.Tensor], size: int, loss: Callable[[torch.Tensor], torch.Tensor]
) -> None:
    """`loss` takes the numbers of some of `size` items, and estimates the loss of them all."""
    optimiser = torch.optim.Adam([x.requires_grad_() for x in parameters], 0.03)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _STEPS)
    for _ in range(_STEPS):
        optimiser.zero_grad()
        torch.autograd.backward(loss(torch.randint(size, (_BATCH,))))
        optimiser.step()
        schedule.step()


def _rounded(values: torch.Tensor) -> Any:
    return values.detach().double().round(decimals=3).tolist()


def fit_mixture(name: str, cases: Sequence[Example]) -> dict[str, Any]:
    def columns(case: Example) -> tuple[Floats, ...]:
        structure = consensus.normalise(case.trained.structure)
        left, right = pairs(structure)
        own = left if name == "paired" else np.setdiff1d(np.arange(len(structure)), [left, right])
        counts = (getattr(tally(structure, seed.rows()), name)[own] for seed in case[:2])
        return case.table[own], *counts

    features, shares, tested = map(_tensor, zip(*map(columns, cases), strict=True))
    count, usual = _COMPONENTS[name], tested.sum(0) / tested.sum()
    start = torch.log(4 * usual) + 0.7 * torch.randn(count, len(usual))
    prior = priors.Mixture(
        start, torch.zeros(features.shape[1], count), torch.zeros(features.shape[1])
    )

    def loss(some: torch.Tensor) -> torch.Tensor:
        counts = priors.effective(prior.worth, features[some], torch)[:, None] * shares[some]
        fit = (tested[some] * prior.mean(features[some], counts, torch).log()).sum(1).mean()
        size = prior.gates[1:].square().sum() + prior.worth[1:].square().sum()
        return torch.as_tensor(_SHRINKAGE * size / len(features) - fit)

    _descend(list(prior), len(features), loss)
    return {key: _rounded(value) for key, value in prior._asdict().items()}


def fit_rules(prototype: str, semantics: Semantics, cases: Sequence[Example]) -> dict[str, Any]:
    # Two consensus structures that have every kind of rule, however rare.
    rare = [
        "*<*<>*<*><<>>*>*",
        "<><*><>*<<>*><*<>><<><>>",
        "<<><>>",
        "*<><>",
        "<><>*",
        "<>",
        "*",
        "<*<><>><<><>*>",
        "<>*",
        "<<>*>**",
        "<*<>*>",
        "<>*<>",
        "**<>**<>",
    ]
    known = sorted({kind for x in rare for kind in layout_of(x, prototype, semantics).kinds})
    numbers, sites = {kind: k for k, kind in enumerate(known)}, 0
    choices = []
    for case in cases:
        layout = layout_of(case.trained.structure, prototype, semantics)
        own = [numbers[kind] for kind in layout.kinds], layout.sites + sites
        counts = np.stack([*own, *(layout.counts(seed.rows()) for seed in case[:2])], axis=1)
        # A row for each nonterminal, padded with rules of kind -1.
        table = np.full((layout.heads[-1] + 1, 9, 4), [-1.0, 0, 0, 0])
        table[
            layout.heads, np.arange(len(counts)) - np.searchsorted(layout.heads, layout.heads)
        ] = counts
        choices.append(table[table[:, :, 3].any(axis=1) & (table[:, 1, 0] >= 0)])
        sites += len(layout.structure) + 1
    features, rules = _tensor([case.table for case in cases]), _tensor(choices)
    rules = rules[:, : int((rules[:, :, 0] >= 0).sum(1).max())]
    # Rules that lead to the same thing share what is learnt, which carries the rare ones.
    _, groups = np.unique(
        [re.sub(r"(?<=\w)\(.*", "", x.partition(" > ")[2]) for x in known], return_inverse=True
    )
    shared, apart = (
        torch.zeros(size, features.shape[1]) for size in (groups.max() + 1, len(known))
    )
    worth = torch.zeros(features.shape[1])

    def loss(some: torch.Tensor) -> torch.Tensor:
        kinds, site, shares, tested = rules[some].flatten(0, 1).T
        prior = priors.RulePrior(numbers, shared[groups] + apart, worth)
        observed = prior.observed(kinds.long(), features[site.long()], shares, torch)
        totals = (observed * (kinds >= 0)).view(len(some), -1).sum(1, keepdim=True)
        fit = (tested * (observed.view(len(some), -1) / totals).log().flatten()).sum() / len(some)
        size = apart[:, 1:].square().sum() * 5 + apart[:, 0].square().sum() / 20
        size = size + shared[:, 1:].square().sum() + worth[1:].square().sum()
        return torch.as_tensor(_SHRINKAGE * size / len(rules) - fit)

    _descend([shared, apart, worth], len(rules), loss)
    pseudocounts = dict(zip(known, _rounded(shared[groups] + apart), strict=True))
    return {"worth": _rounded(worth), "pseudocounts": pseudocounts}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(data: Path) -> None:
    torch.manual_seed(1)
    torch.set_num_threads(1)
    cases = list(examples(data, "priors"))
    found: dict[str, Any] = {"features": list(cases[0].features)}
    found |= {name: fit_mixture(name, cases) for name in _COMPONENTS}
    variants: list[tuple[str, Semantics]] = [
        (x, y) for x in PROTOTYPES for y in ("trace", "alignment")
    ]
    for name, semantics in [*variants, (cm2adp.PROTOTYPE, "alignment")]:
        found[f"{name} {semantics}"] = fit_rules(name, semantics, cases)
    # A line for each list of numbers.
    text = re.sub(r"(?<=[\d\[,])\s+(?=[-\d])|(?<=\d)\s+(?=\])", "", json.dumps(found, indent=1))
    priors.FILE.write_text(text + "\n")


if __name__ == "__main__":
    main()
