"""The pass that removes splits whose right part is, or starts as, a regular language."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from gramc.adp.graphs import reachable
from gramc.compiler.hints import Note
from gramc.compiler.productions import EMPTY, SILENT, Emission, Production, Productions


def remove_splits(productions: Productions) -> Productions:
    """Replace each nonterminal's splits by fewer, or none. Preserves derivations and their marks.

    For the splits X -> U Z, a new nonterminal X/Q derives what X has derived when Q is all that
    remains. So X/Z -> U, and a right-linear production Q -> a R turns into X/R -> X/Q a. That
    pushes U through Z from left to right until it meets the end, or a Q that is not right-linear,
    where the one split X -> X/Q Q remains. G5M's four splits for each base pair go this way, but
    for one in each branch of a multiloop.
    """
    original = productions.of
    of, notes = original.copy(), productions.notes.copy()
    uses = Counter([child for own in original for each in own for child in each.children])
    uses[productions.axiom] += 1

    def is_linear(head: int) -> bool:
        return (
            head != EMPTY
            and not (notes[head].nonempty or notes[head].run)
            and all(
                len(each.children) == 1 and not each.emission.right and not each.after
                for each in original[head]
            )
        )

    def onward(head: int) -> list[int]:
        return [each.children[0] for each in original[head]] if is_linear(head) else []

    def left_part(split: Production) -> Production:
        left = split.children[0]
        if uses[left] == 1 and len(original[left]) == 1 and len(original[left][0].children) == 1:
            (only,) = original[left]
            return only._replace(before=split.before + only.before)
        return Production((left,), SILENT, split.before)

    def push(
        note: Note, splits: list[Production], states: list[int], through: Callable[[int], bool]
    ) -> list[Production]:
        done = {state: len(of) + place for place, state in enumerate(states)}
        of.extend([] for _ in states)
        ends = [note.right if state == EMPTY else notes[state].left for state in states]
        notes.extend(Note(note.left, end, note.layer) for end in ends)
        for split in splits:
            of[done[split.children[1]]].append(left_part(split))
        for state in filter(through, states):
            for (rest,), (emits, _, table), marks, _ in original[state]:
                if rest == EMPTY and of[done[EMPTY]]:
                    # Many ways to end form a chain, and not one sum of a size all its own.
                    of.append(of[done[EMPTY]])
                    notes.append(
                        Note(note.left, min(notes[state].left + 1, note.right), note.layer)
                    )
                    of[done[EMPTY]] = [Production((len(of) - 1,))]
                emission = Emission(False, emits, table)
                of[done[rest]].append(Production((done[state],), emission, (), marks))
        return [
            Production((done[state],) if state == EMPTY else (done[state], state))
            for state in states
            if not through(state)
        ]

    for head, own in enumerate(original):
        if not (splits := [each for each in own if len(each.children) == 2 and not each.after]):
            continue
        rests = list(dict.fromkeys(split.children[1] for split in splits))
        states = reachable(rests, onward)
        if sum(state != EMPTY and not is_linear(state) for state in states) < len(rests):
            fewer = push(notes[head], splits, states, is_linear)
        elif len(rests) < len(splits):
            fewer = push(notes[head], splits, rests, lambda _: False)
        else:
            continue
        of[head] = [each for each in own if each not in splits] + fewer
    return replace(productions, of=of, notes=notes)
