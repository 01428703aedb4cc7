"""The checker's strategy: rule conflicts, then determinism, then a search of short strings."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice

from gramc.adp import Algebra, Grammar
from gramc.adp.adp2cfg import translate
from gramc.alphabet import RNA
from gramc.ambiguity.cfg import Cfg
from gramc.ambiguity.conflicts import Conflict, Conflicts
from gramc.ambiguity.determinism import is_lr1
from gramc.ambiguity.earley import parses
from gramc.ambiguity.examples import Examples, TooLong
from gramc.ambiguity.facts import Facts
from gramc.ambiguity.report import Report, Witness
from gramc.ambiguity.search import Search
from gramc.ambiguity.witnesses import Witnesses

EFFORT = 300_000
"""Roughly the steps that each method may spend, beyond a share for each rule of the grammar."""

_CONFLICTS_TRIED = 8
_STRINGS_TRIED = 200


def check_cfg(grammar: Grammar, *, effort: int = EFFORT) -> Report:
    """Check whether any string has two derivations. Only the leaves of the rules matter."""
    cfg = Cfg(grammar)

    def confirm(text: str) -> Witness | None:
        found = list(islice(parses(cfg, text), 2))
        return Witness.of(grammar, text, text, *found) if len(found) == 2 else None

    return decide(Examples(Facts(cfg)), confirm, effort)


def check_semantics(
    grammar: Grammar, algebra: Algebra, alphabet: str = RNA.residues, *, effort: int = EFFORT
) -> Report:
    """Check whether any query has two parses to which a string algebra gives the same meaning.

    `alphabet` is as for `adp2cfg`, whose GrammarError for an unsuitable algebra is passed on.
    """
    witnesses = Witnesses(grammar, translate(grammar, algebra, alphabet), alphabet[0])
    report = decide(Examples(Facts(witnesses.cfg)), partial(witnesses.find, algebra), effort)
    if report.verdict == "unknown":
        syntax = check_cfg(grammar, effort=effort)
        if syntax.verdict == "unambiguous":
            return Report("unambiguous", f"{syntax.method}, for queries: none has two parses")
    return report


def decide(
    examples: Examples, confirm: Callable[[str], Witness | None], effort: int = EFFORT
) -> Report:
    """Prove a grammar unambiguous, or find a string from which `confirm` makes a witness."""
    cfg = examples.cfg
    rules = len(cfg.productions)

    def refutation(conflict: Conflict) -> Report | None:
        with suppress(TooLong):
            if conflict.text is not None:
                before, after = examples.surroundings(conflict.head)
                if (witness := confirm(before + conflict.text + after)) is not None:
                    return refuted(witness)
        return None

    conflicts = Conflicts(examples, effort // 1000 + 10 * rules)
    unresolved = False
    for conflict in islice(conflicts, _CONFLICTS_TRIED):
        unresolved = True
        if (report := refutation(conflict)) is not None:
            return report
    if not unresolved:
        return Report("unambiguous", _rule_by_rule(conflicts))

    budget = effort + 50 * rules
    for backwards, direction in (False, "left to right"), (True, "right to left"):
        if is_lr1(examples.facts, budget, backwards=backwards):
            return Report("unambiguous", f"proved by determinism: LR(1) from {direction}")

    search, suspects = Search(cfg, budget), 0
    for conflict in islice(search, _STRINGS_TRIED):
        suspects += 1
        if (report := refutation(conflict)) is not None:
            return report
    if suspects:
        evidence = "some strings have two derivations, but none gave two parses of one query"
    else:
        evidence = (
            f"below length {search.length} there are as many parses as strings, "
            "which is evidence and no proof"
        )
    return Report("unknown", f"neither proved nor refuted; {evidence}")


def refuted(witness: Witness) -> Report:
    return Report("ambiguous", "refuted by two parses, confirmed by re-parsing", witness)


def _rule_by_rule(conflicts: Conflicts) -> str:
    method = "proved rule by rule: no two alternatives share a string, and none divides one twice"
    if width := conflicts.cfg.productions and conflicts.widths.of((Cfg.AXIOM,)):
        method += f" (indexed by {width} position{'s' * (width > 1)})"
    return method
