"""A model's filter profile as right-linear grammars: ungapped, local, and through all columns."""

from typing import NamedTuple

import numpy as np

from gramc.adp import BASE, Grammar, Nonterminal, WeightedGrammar, f, nonterminals
from gramc.alphabet import RNA, Floats
from gramc.compiler.chain_schedule import chain_of
from gramc.compiler.chains import Chain
from gramc.compiler.hints import Hints, Note
from gramc.family.profile import match_scores, transitions
from gramc.family.rules import START, Base, Option, Rules
from gramc.formats.family import Family
from gramc.formats.hits import INSERTED, MATCHED, label
from gramc.formats.hmmer import DD, DM, II, IM, MD, MI, MM, Profile

B, M, Matched, Insert, Inserted, D = nonterminals("B", "M", "Matched", "I", "Inserted", "D")
a = BASE

# fmt: off
UNGAPPED = Grammar(axiom=B, rules={
    B: (M,),
    M: (f.mat(a, Matched),),
    Matched: (M.at(1), f.nil()),
    M.at(1): (),
})

GAPPED = Grammar(axiom=B, rules={
    B: (M,),
    M: (f.mat(a, Matched),),
    Matched: (M.at(1), Insert, D.at(1), f.nil()),
    Insert: (f.ins(a, Inserted),),
    Inserted: (M.at(1), Insert),
    D: (M.at(1), D.at(1)),
    M.at(1): (), D.at(1): (),
})

# Stretches with the model's mean composition, and the background between them.
COMPOSED = Grammar(axiom=B, rules={
    B: (M,),
    M: (f.mat(a, Matched),),
    Matched: (M, Insert, f.nil()),
    Insert: (f.ins(a, Inserted),),
    Inserted: (M, Insert),
})
# fmt: on

_RAREST = 2.0**-30  # No move is impossible, so that any can set a gauge.


class Paths(NamedTuple):
    """Bits by column. `moves` lead to the next column; paths start and end at a match."""

    match: Floats
    moves: Floats
    entries: Floats
    exits: Floats

    def reversed(self) -> "Paths":
        """Return the paths with the same weights that read a query backwards."""
        moves = np.roll(self.moves[::-1], -1, axis=0)[:, [MM, IM, DM, MI, II, MD, DD]]
        return Paths(self.match[::-1], moves, self.exits[::-1], self.entries[::-1])

    def chain(self) -> Chain:
        moves, free = self.moves.T, np.zeros(len(self.match))
        weights = [self.entries, free, *moves[[MM, MI, MD]], self.exits, free, *moves[IM:]]
        return chain_of(GAPPED, np.stack(weights, axis=1), {1: self.match})


def ungapped(profile: Profile) -> Chain:
    return chain_of(UNGAPPED, np.zeros((len(profile.match), 4)), {1: _match_bits(profile)})


def _occupancy(moves: Floats) -> Floats:
    """Return the probability that each column is matched."""
    used = [1 - moves[0, MD]]
    for row in moves[1:-1].tolist():
        used.append(used[-1] * (1 - row[MD]) + (1 - used[-1]) * row[DM])
    return np.array(used)


def composed(profile: Profile, spacing: int) -> Chain:
    """Return the odds of stretches that only share a profile's composition, against none.

    As in Infernal's bias filter, a stretch has an eighth of the profile's length on average. One
    starts every `spacing` residues.
    """
    moves, columns = profile.moves, len(profile.match)
    used = _occupancy(moves)
    inserted = np.append(1, used) @ (moves[:, MI] / np.maximum(moves[:, IM], _RAREST))
    odds = (used @ profile.match * profile.match.shape[1] + inserted) / (used.sum() + inserted)
    start, end = 1 / spacing, 1 / (columns / 8 + 1)
    weights = np.log2([[start, 1, 1 - end, end, end, 1, start, 1]])
    return chain_of(COMPOSED, weights, {1: np.log2(odds.clip(_RAREST))[None]})


def local_paths(profile: Profile) -> Paths:
    """Every fragment is about equally likely, as in HMMER."""
    moves = np.maximum(profile.moves, _RAREST)
    used, exits = _occupancy(moves), [1.0]
    # A path may also end in any of the deletions that follow its last match.
    deleted = 1.0
    for row in moves[-2:0:-1].tolist():
        exits.append(1 + row[MD] * deleted)
        deleted = 1 + row[DD] * deleted
    entries = used / np.dot(used, np.arange(len(used), 0, -1))
    return Paths(_match_bits(profile), np.log2(moves[1:]), np.log2(entries), np.log2(exits[::-1]))


def whole_paths(profile: Profile) -> Paths:
    """Paths pay for deleting the columns before their first match, and after their last."""
    moves = np.log2(np.maximum(profile.moves, _RAREST))
    deleted = np.append(0, np.cumsum(moves[1:-1, DD]))  # from the first column to each one
    entries = np.append(moves[0, MM], moves[0, MD] + deleted[:-1] + moves[1:-1, DM])
    exits = np.append(moves[1:-1, MD] + deleted[-1] - deleted[1:], 0)
    return Paths(_match_bits(profile), moves[1:], entries, exits)


def _match_bits(profile: Profile) -> Floats:
    return np.asarray(np.log2(profile.match.clip(_RAREST) * profile.match.shape[1]))


def flanked(paths: Paths, flank: float) -> tuple[WeightedGrammar, Hints]:
    """Return a left-linear grammar with labels, for one path anywhere in its query.

    Each residue around the path has the weight `flank`.
    """
    rules, columns = Rules(), len(paths.match)
    moves, entries, exits = (np.exp2(bits).tolist() for bits in paths[1:])
    before, after = nonterminals("Before", "After")
    rules.add(before, Note(), [Option((before, label(0, INSERTED)), flank), Option((), 1.0)])
    for k in range(1, columns + 1):
        note, into, own = Note(0, k, k), moves[k - 2], moves[k - 1]
        (m, i, d, end), (m0, i0, d0, end0) = (
            [Nonterminal(name, at) for name in ("M", "I", "D", "End")] for at in (k, k - 1)
        )
        ways = (m0, into[MM]), (i0, into[IM]), (d0, into[DM]), (before, entries[k - 1])
        rules.add(m, note, [Option((x, label(k, MATCHED)), p, paths.match[k - 1]) for x, p in ways])
        rules.add(d, note, [Option((m0,), into[MD]), Option((d0,), into[DD])])
        ways_in = [(m, own[MI]), (i, own[II])] * (k < columns)
        rules.add(i, note, [Option((x, label(k, INSERTED)), p) for x, p in ways_in])
        rules.add(end, note, [Option((m,), exits[k - 1]), Option((end0,), 1.0)])
    loop = Option((after, label(columns, INSERTED)), flank)
    rules.add(after, Note(0, columns, columns + 1), [Option((end,), 1.0), loop])
    rules.add(START, Note(0, columns, -1), [Option((after,), 1.0)])
    return rules.compile_form("sum", True)


def own_profile(family: Family, longest: int) -> Profile:
    """Return the profile nearest to a model, with no statistics yet."""
    base = Base(family)
    # A profile has no moves between insertions and deletions.
    moves = transitions(base).reshape(-1, 9)[:, [0, 1, 2, 3, 4, 6, 8]]
    moves[:, [IM, DM]] = 1 - moves[:, [II, DD]]
    moves[:, MM] = 1 - moves[:, MI] - moves[:, MD]
    match = np.exp2(match_scores(base)[1:]) * family.background
    return Profile(match, moves, RNA.decode(match.argmax(axis=1)).lower(), longest, {})
