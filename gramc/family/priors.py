"""Dirichlet priors that depend on a site's context, and the posterior means under them.

benchmarks/homology/priors.py estimates priors.json by differentiating these functions, so they take
the array module as `xp`: NumPy, or torch.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gramc.alphabet import Floats

FILE = Path(__file__).with_name("priors.json")


class Mixture(NamedTuple):
    """For emissions. The context decides each component's weight, and what the seed is worth."""

    components: Any  # ln of the pseudocounts, by [component, outcome]
    gates: Any  # by [feature, component]
    worth: Any  # by feature: ln of the effective number of sequences

    def mean(self, features: Any, counts: Any, xp: Any = np) -> Any:
        alphas = xp.exp(self.components)
        observed = counts[:, None, :] + alphas
        evidence = features @ self.gates + _log_beta(observed, xp) - _log_beta(alphas, xp)
        shares = xp.exp(evidence - xp.amax(evidence, 1)[:, None])
        shares = shares / shares.sum(1)[:, None] / observed.sum(2)
        return (shares[:, :, None] * observed).sum(1)


class RulePrior(NamedTuple):
    """For one prototype's rules: a Dirichlet for each nonterminal, shaped by the context."""

    kinds: dict[str, int]
    pseudocounts: Any  # their ln, by [kind of rule, feature]
    worth: Any

    def observed(self, kinds: Any, features: Any, shares: Any, xp: Any = np) -> Any:
        """Return each rule's count and pseudocount together, given its share of the seed's rows."""
        own = xp.exp((self.pseudocounts[kinds] * features).sum(1))
        return effective(self.worth, features, xp) * shares + own


def effective(worth: Any, features: Any, xp: Any = np) -> Any:
    return xp.exp(features @ worth)


def _log_beta(alphas: Any, xp: Any) -> Any:
    return _log_gamma(alphas, xp).sum(-1) - _log_gamma(alphas.sum(-1), xp)


def _log_gamma(x: Any, xp: Any) -> Any:
    """Stirling's series at x + 3, less a constant. NumPy has none, and SciPy is slow to import."""
    y = x + 3
    return (y - 0.5) * xp.log(y) - y + 1 / (12 * y) - xp.log(x * (x + 1) * (x + 2))


@cache
def _stored() -> dict[str, Any]:
    return dict(json.loads(FILE.read_text()))


def feature_table(contexts: dict[str, Floats]) -> Floats:
    """Return values by [site, feature], in the order of the stored priors."""
    return np.stack([contexts[name] for name in _stored()["features"]], axis=1)


@cache
def mixture(name: str) -> Mixture:
    return Mixture(**{key: np.array(value) for key, value in _stored()[name].items()})


@cache
def rule_prior(name: str) -> RulePrior:
    own = _stored()[name]
    kinds = {kind: number for number, kind in enumerate(own["pseudocounts"])}
    return RulePrior(kinds, np.array(list(own["pseudocounts"].values())), np.array(own["worth"]))
