"""Local and truncated versions of a model, as grammars."""

from dataclasses import dataclass
from functools import lru_cache

from gramc.adp import Nonterminal, WeightedGrammar
from gramc.compiler.hints import Hints, Note
from gramc.family import cm2adp
from gramc.family.ends_infernal import InfernalEnds
from gramc.family.ends_intervals import IntervalEnds
from gramc.family.rules import START, Base, Event, Option, Rules
from gramc.formats.family import Family
from gramc.formats.hits import TRUNCATIONS, Cut


@dataclass(frozen=True)
class Configured:
    """A global model keeps its rule numbers, and gains its start rule after them."""

    weighted: WeightedGrammar
    hints: Hints
    base: Base
    exits: list[tuple[int, int, float]]  # each local end's gaps and probability
    flanks: bool  # whether residues can be inserted outside the first and last column


def configure(
    family: Family, local: bool, truncated: bool, only: Cut | None = None, searching: bool = False
) -> Configured:
    """A truncated model may lack either end, or `only` one."""
    base, rules = _checked_base(family), Rules()
    if not (local or truncated):
        for head, options in base.options.items():
            rules.add(head, Note(*base.spans.get(head, ())), options)
        rules.add(START, Note(0, base.columns, -1), [Option((base.grammar.axiom,), 1.0)])
        return Configured(*rules.compile_form("sum", False), base, [], True)
    infernal = family.prototype == cm2adp.PROTOTYPE
    ends = (InfernalEnds if infernal else IntervalEnds)(base, rules, searching)
    exits = ends.whole(local)
    starts = ends.truncated(local, only) if truncated else [ends.local_entries()]
    allowed = [float(only is None or cut in ("no", only)) for cut in TRUNCATIONS]
    rules.add(START, Note(0, base.columns, -1), map(_start, starts, allowed))
    # Infernal reports its best mode, not their sum, and its local mode has no root insertions.
    form = rules.compile_form("best" if infernal else "sum", infernal)
    return Configured(*form, base, exits, truncated or not infernal)


@lru_cache(maxsize=1)
def _checked_base(family: Family) -> Base:
    """Bands and alignments need each rule's parts to cover its nonterminal's columns in order."""
    base = Base(family)
    spans = base.spans
    for head, (first, last) in spans.items():
        for number in base.grammar.numbers[head]:
            at = first
            for part in base.spelling[number]:
                left, right = part[1:] if isinstance(part, Event) else spans[part]
                at = right if left == at else -1
            if at != last:
                raise base.unsuitable(f"a rule of {head} does not cover its columns in order")
    if spans[base.grammar.axiom] != (0, base.columns):
        raise base.unsuitable("its axiom does not cover its columns")
    return base


def _start(head: Nonterminal, probability: float) -> Option:
    return Option((head,), probability)
