"""Grammars as text, in the paper's notation."""

from collections.abc import Callable, Iterator

from gramc.adp.grammar import Call, Grammar, Term, leaf_names


def cfg_text(grammar: Grammar) -> str:
    """Return the context-free core, as genCFG writes it: ``A_1 -> a A_1 | M_1``."""
    return _lines(grammar, lambda body: " ".join(leaf_names(body)) or "ε", " -> ", " | ")


def tree_text(grammar: Grammar) -> str:
    """Return the tree grammar, as genCM writes it: ``A_1 = f_ins <<< a ~~~ A_1 ||| M_1``."""

    def text(term: Term, names: Iterator[str]) -> str:
        if not isinstance(term, Call):
            return next(names)
        arguments = [
            f"({text(each, names)})" if isinstance(each, Call) else next(names)
            for each in term.arguments
        ]
        return f"f_{term.function} <<< {' ~~~ '.join(arguments) or 'empty'}"

    return _lines(grammar, lambda body: text(body, leaf_names(body)), " = ", " ||| ")


def _lines(grammar: Grammar, text: Callable[[Term], str], arrow: str, bar: str) -> str:
    return "".join(
        f"{head}{arrow}{bar.join(map(text, bodies))}\n"
        for head, bodies in grammar.rules.items()
        if bodies
    )
