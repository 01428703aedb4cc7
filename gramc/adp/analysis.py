"""Facts about a grammar that hold for every query."""

from gramc.adp.grammar import Grammar, Nonterminal, Symbol, Terminal
from gramc.adp.graphs import components, derivable, reachable
from gramc.errors import GrammarError


def uses(symbols: tuple[Symbol, ...]) -> list[Nonterminal]:
    return [symbol for symbol in symbols if not isinstance(symbol, Terminal)]


def nullable(grammar: Grammar) -> set[Symbol]:
    """Return the nonterminals that derive the empty query."""
    return derivable(zip((rule.head for rule in grammar.numbered), grammar.symbols, strict=True))


def useful_rules(grammar: Grammar) -> list[int]:
    """Return the numbers of the rules that occur in some complete derivation, in order."""
    needs = [uses(symbols) for symbols in grammar.symbols]
    productive = derivable(zip((rule.head for rule in grammar.numbered), needs, strict=True))
    complete = {
        head: [number for number in numbers if productive.issuperset(needs[number])]
        for head, numbers in grammar.numbers.items()
    }
    reached = reachable(
        [grammar.axiom], lambda head: [used for n in complete[head] for used in needs[n]]
    )
    return sorted(number for head in reached for number in complete[head])


def span_order(grammar: Grammar) -> list[Nonterminal]:
    """Order the useful nonterminals so that each follows all that it needs on the same span.

    Raises GrammarError for a cycle that consumes nothing, which has infinitely many candidates.
    """
    empty = nullable(grammar)
    needs: dict[Nonterminal, dict[Nonterminal, int]] = {}
    for number in useful_rules(grammar):
        symbols = grammar.symbols[number]
        solid = tuple(symbol for symbol in symbols if symbol not in empty)
        needed = uses(solid or symbols) if len(solid) <= 1 else []
        needs.setdefault(grammar.numbered[number].head, {}).update(dict.fromkeys(needed, number))
    order = []
    for cycle in components(needs, needs.__getitem__):
        for member in cycle:
            if (closing := needs[cycle[0]].get(member)) is not None:
                raise GrammarError(
                    f"{grammar.numbered[closing]}: this rule is on a cycle that consumes nothing"
                )
        order += cycle
    return order


def size(grammar: Grammar) -> tuple[int, int]:
    """Count useful rules and nonterminals as the paper's table does.

    A nonterminal whose only rule has no leaves, such as ``M -> nil()``, counts as inlined.
    """
    counted = [
        head
        for number in useful_rules(grammar)
        for head in [grammar.numbered[number].head]
        if grammar.symbols[number] or len(grammar.rules[head]) > 1 or head == grammar.axiom
    ]
    return len(counted), len(set(counted))
