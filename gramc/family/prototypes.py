"""Prototype grammars: each aligns a query to every possible consensus."""

from gramc.adp import BASE, Grammar, nonterminals
from gramc.family.signature import FAMILY as f

A, M, I, D, P, G, F, E, N = nonterminals(*"AMIDPGFEN")  # noqa: E741
a = b = BASE

# fmt: off
# Fig. 7. Only A inserts, and M follows every deletion, so each trace has one derivation.
G5M = Grammar(axiom=A, rules={
    A: (f.ins(a, A), M),
    M: (f.nil(), f.mat(a, A), f.del_(M),
        f.PK(a, A, b, A), f.Lr(a, A, M), f.lR(M, b, A), f.bg(M, M)),
})

# Insertions may also follow deletions, so each alignment has one derivation.
G5A = Grammar(axiom=A, rules={
    A: (f.ins(a, A), f.nil(), f.mat(a, A), f.del_(A),
        f.PK(a, A, b, A), f.Lr(a, A, A), f.lR(A, b, A), f.bg(A, A)),
})

# A follows a match, I an insertion and D a deletion. In P the next column is present; in G, a gap.
AFFINE = Grammar(axiom=A, rules={
    A: (f.ins(a, I), P, G),
    I: (f.ins(a, I), P, G),
    D: (P, G),
    P: (f.nil(), f.mat(a, A), f.PK(a, A, b, A), f.Lr(a, A, D)),
    G: (f.del_(D), f.lR(D, b, A), f.bg(D, D)),
})
AFFINE_A = Grammar(axiom=A, rules={**AFFINE.rules, D: (f.ins(a, I), P, G)})


def _from_g6(outer: Grammar) -> Grammar:
    """G6's F is the inside of a pair: a stacked pair whose rest E is empty, or anything else."""
    M_ = M if M in outer.rules else A
    unstacked = (f.ins(a, A), f.mat(a, A), f.del_(M_), f.Lr(a, A, M_), f.lR(M_, b, A), f.bg(M_, M_))
    paired = f.PK(a, A, b, A)
    return Grammar(axiom=A, rules={
        **{head: tuple(f.PK(a, F, b, A) if body == paired else body for body in bodies)
           for head, bodies in outer.rules.items()},
        F: (f.PK(a, F, b, E), f.PK(a, F, b, N), f.nil(), *unstacked),
        E: (f.nil(),),
        N: (f.PK(a, F, b, A), *unstacked),
    })
# fmt: on


PROTOTYPES: dict[str, dict[str, Grammar]] = {
    "affine": {"trace": AFFINE, "alignment": AFFINE_A},
    "g5": {"trace": G5M, "alignment": G5A},
    "g6": {"trace": _from_g6(G5M), "alignment": _from_g6(G5A)},
}
DEFAULT_PROTOTYPE = "affine"
