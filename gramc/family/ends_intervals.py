"""Local and truncated rules for any prototype, defined on intervals of the consensus.

A local parse enters at a column and covers the rest of its loop, and may replace the inside of a
matched pair by a local end. A truncated parse covers the columns from one matched residue to
another. What it hides is summed out, and rules that then look alike are merged, so the transforms
add no ambiguity beyond the choice of ends.
"""

from collections.abc import Iterator

from gramc.adp import Nonterminal
from gramc.compiler.hints import Note
from gramc.family import consensus
from gramc.family.rules import Base, Item, Option, Rules, fragment_chance, merged, variant
from gramc.formats.hits import KINDS, MATCHED, Cut, label

_WHOLE, _PREFIX, _SUFFIX, _BOTH, _ENTRY = range(5)  # layers
_INTACT = 0.5


class IntervalEnds:
    """A search has a pass of its own for whole hits. Elsewhere, half of all queries are whole."""

    def __init__(self, base: Base, rules: Rules, searching: bool = False) -> None:
        self.base, self.rules, self.searching = base, rules, searching
        self.partners = consensus.partners(base.family.consensus)
        # For each column but those that close a pair, the gap at which its loop ends.
        self.loop_end = {left: right for left, right in base.spans.values() if left < right}

    def whole(self, local: bool) -> list[tuple[int, int, float]]:
        """Add the model's own rules, with local ends if asked. Return those."""
        base = self.base
        pairs = [(i, j) for i, j in enumerate(self.partners) if local and j and i + 1 < j]
        leaving = base.setting("PEND") / (len(pairs) or 1)
        ends = {
            label(i + 1, MATCHED): self.rules.local_end(
                Nonterminal("EL", i + 1), Note(i + 1, j), j, base
            )
            for i, j in pairs
        }
        for head in base.order:
            options = []
            for option in base.options[head]:
                match option.items:
                    case (int(a), _, int(b), rest) if a in ends:
                        exit_ = Option(
                            (a, ends[a], b, rest), option.probability * leaving, option.bits
                        )
                        options += [
                            exit_,
                            option._replace(probability=option.probability * (1 - leaving)),
                        ]
                    case _:
                        options.append(option)
            self.rules.add(head, Note(*base.spans[head]), merged(options))
        return [(i + 1, j, leaving) for i, j in pairs]

    def _following(self, i: int) -> list[int]:
        """Return the sites that come next after column i: inside its pair, and after it."""
        j = self.partners[i]
        return [i + 1] if j is None else [i + 1, j + 1]

    def local_entries(self) -> Nonterminal:
        base, axiom = self.base, self.base.grammar.axiom
        heads = {
            left: x
            for x, (left, right) in base.spans.items()
            if x.name == axiom.name and left < right
        }
        elsewhere = base.setting("PBEGIN") if len(heads) > 1 else 0.0
        for i, head in heads.items():
            own = Option((head,), elsewhere / (len(heads) - 1) if i else 1 - elsewhere)
            onward = [Option((Nonterminal("Enter", k),), 1.0) for k in self._following(i)]
            note = Note(*base.spans[head], _ENTRY, entry=True)
            self.rules.add(Nonterminal("Enter", i), note, [own, *onward])
        return Nonterminal("Enter", 0) if heads else axiom

    def truncated(self, local: bool, only: Cut | None) -> list[Nonterminal]:
        """Return the entries with no end missing, the right one, the left one, and both."""
        base, rules = self.base, self.rules
        self._add_suffixes()
        for head, note in list(rules.notes.items()):
            if not note.run:
                options = merged(x for option in rules.options[head] for x in self._cuts(option))
                layer = _BOTH if note.layer == _SUFFIX else _PREFIX
                rules.add(variant(head, "L"), note._replace(layer=layer), options)
        axiom, suffix = base.grammar.axiom, Nonterminal("R", 0)
        chances = [fragment_chance(base.columns, only)] * 4
        if not (self.searching or only):
            chances = [_INTACT, *((1 - _INTACT) * chance for chance in chances[1:])]
        return [
            rules.add(
                Nonterminal("Enter", k),
                Note(0, base.columns, _ENTRY),
                [Option((head,), chances[k])],
            )
            for k, head in enumerate([axiom, variant(axiom, "L"), suffix, variant(suffix, "L")])
        ]

    def _add_suffixes(self) -> None:
        """R_i starts at a matched residue in column i + 1 or later, and goes on to its loop's end.

        What came before is unknown, so a column's rules count by how often the model uses them.
        """
        base, used = self.base, {i: list[Option]() for i in self.loop_end}
        for head in base.order:
            i = base.spans[head][0]
            for option in self.rules.options[head] if i in used else ():
                # Insertions and chain rules stay in their gap; the column's own rules leave it.
                children = [x for x in option.items if not isinstance(x, int)]
                if children and self.rules.notes[children[0]].left > i:
                    used[i].append(
                        option._replace(probability=option.probability * base.visits[head])
                    )
        for i, options in used.items():
            inner, *after = (Nonterminal("R", k) for k in self._following(i))
            # Starting at the first column is no truncation.
            found = [x for x in options if i and isinstance(x.items[0], int)]
            for items, probability, bits in options if after else ():
                side = items[2:] if isinstance(items[0], int) else items[1:]
                if not side:
                    raise base.unsuitable(f"a rule does not fit the pair in column {i + 1}")
                if not isinstance(side[0], int):
                    bits = None
                elif isinstance(items[0], int):
                    bits = base.marginal(bits, 1)
                found.append(Option((inner, *side), probability, bits))
                if isinstance(side[0], int):
                    found.append(Option(side, probability, bits))
            found.append(Option((after[0] if after else inner,), 1.0))
            self.rules.add(Nonterminal("R", i), Note(i, self.loop_end[i], _SUFFIX), merged(found))

    def _cuts(self, option: Option) -> Iterator[Option]:
        """Yield each way for a query to end within a rule: at a matched residue, or in a child."""
        residues = sum(isinstance(item, int) for item in option.items)
        for place, item in enumerate(option.items):
            kept: tuple[Item, ...]
            if isinstance(item, int):
                # Ending at the last column is no truncation.
                if item % KINDS != MATCHED or item == label(self.base.columns, MATCHED):
                    continue
                kept = option.items[: place + 1]
            elif item in self.rules.notes and not self.rules.notes[item].run:
                kept = (*option.items[:place], variant(item, "L"))
            else:
                continue
            shown = sum(isinstance(each, int) for each in kept)
            bits = (
                option.bits
                if shown == residues
                else self.base.marginal(option.bits, 0)
                if shown
                else None
            )
            yield Option(kept, option.probability, bits)
