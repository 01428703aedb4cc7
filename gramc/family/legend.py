"""Reducing a model to what the outputs of a search show of it."""

from collections.abc import Iterator

import numpy as np

from gramc.adp import Nonterminal
from gramc.alphabet import RNA, Floats
from gramc.family import cm2adp, consensus
from gramc.family.emissions import emissions_of
from gramc.family.ends_infernal import InfernalEnds
from gramc.family.profile import match_scores
from gramc.family.rules import Base, Option, Rules
from gramc.formats.family import Family
from gramc.formats.hmmer import parse_profile
from gramc.formats.legend import Exit, Legend, Track

# From these scores a consensus letter is upper case, and from this probability a profile's.
_STRONG_SINGLE, _STRONG_PAIR, _STRONG_PROFILE = 1.0, 3.0, 0.9


def legend_of(family: Family) -> Legend:
    base, notes = Base(family), family.annotation
    partners = [0 if j is None else j + 1 for j in consensus.partners(family.consensus)]
    subtrees, exits = _tree(base, partners)
    by_gap: dict[int, list[Exit]] = {}
    for each in sorted(exits, key=lambda x: -x.right):
        by_gap.setdefault(each.left, []).append(each)
    return Legend(
        _structure(family, subtrees),
        notes.reference,
        np.array(partners, np.int32),
        _model_track(base, partners),
        _profile_track(base),
        np.array(sorted({*subtrees, (0, base.columns)}, key=lambda x: (x[1] - x[0], x)), np.int32),
        by_gap,
    )


def _structure(family: Family, subtrees: list[tuple[int, int]]) -> str:
    """Infernal marks columns between outermost helices as in a multiloop, not with ``:``.

    If the first split of its tree leaves the last helix alone, that one's gap is a bulge.
    """
    text = consensus.wuss(family.consensus)
    if family.prototype != cm2adp.PROTOTYPE or "<" not in text:
        return text
    first, end = len(text) - len(text.lstrip(":")), len(text.rstrip(":"))
    last = consensus.partners(text)[end - 1] or 0
    gap = len(text[:last].rstrip(":"))
    alone = not any(first < left < gap and right >= end for left, right in subtrees)
    between = text[first:gap].replace(":", ",") + ",-"[alone] * (last - gap)
    return text[:first] + between + text[last:] if first < last else text


def _model_track(base: Base, partners: list[int]) -> Track:
    single, paired = emissions_of(base)
    for column, partner in enumerate(partners):
        if partner > column:
            paired[partner - 1] = paired[column].T
    notes = base.family.annotation
    if base.family.prototype == cm2adp.PROTOTYPE and notes.residues:
        letters = notes.residues
    else:
        best = np.where(np.array(partners, bool)[:, None], paired.max(axis=2), single)
        letters = _letters(
            best, best.max(axis=1) >= np.where(partners, _STRONG_PAIR, _STRONG_SINGLE)
        )
    return Track(letters, single.astype(np.float32), paired.astype(np.float32))


def _profile_track(base: Base) -> Track:
    notes = base.family.annotation
    if notes.filter_profile:
        profile = parse_profile(notes.filter_profile, notes.name)
        if len(profile.match) == base.columns == len(profile.letters):
            with np.errstate(divide="ignore"):
                bits = np.log2(profile.match * len(RNA.residues))
            return Track(profile.letters, bits.astype(np.float32))
    bits = match_scores(base)[1:]
    chances = np.exp2(bits) * base.family.background
    return Track(_letters(chances, chances.max(axis=1) >= _STRONG_PROFILE), bits.astype(np.float32))


def _letters(merits: Floats, strong: np.ndarray) -> str:
    best = RNA.decode(merits.argmax(axis=1).astype(np.uint8))
    return "".join(x if upper else x.lower() for x, upper in zip(best, strong, strict=True))


def _tree(base: Base, partners: list[int]) -> tuple[list[tuple[int, int]], list[Exit]]:
    """Return where a local parse can enter, and what its local ends can replace."""
    deleted: dict[Nonterminal, float] = {}
    for head in base.order:
        deleted[head] = max(_deleting(base.options[head], deleted, 0), default=0.0)

    if base.family.prototype != cm2adp.PROTOTYPE:
        pairs = [(i, j - 1) for i, j in enumerate(partners, start=1) if i < j - 1]
        leaving = base.setting("PEND") / (len(pairs) or 1)
        inside = {
            base.spans[x]: deleted[x] for x in base.order if x.name == base.grammar.axiom.name
        }
        return list(inside), [
            Exit(i, j, j, True, True, True, leaving >= inside.get((i, j), 0.0)) for i, j in pairs
        ]

    ends, exits = InfernalEnds(base, Rules()), []
    ends.whole(local=True)
    for node in ends.nodes:
        if (state := node.states[0]) in ends.exiting:
            left, right = node.function in ("pair", "mat"), node.function in ("pair", "matR")
            staying = max(_deleting(base.options[state], deleted, left + right), default=0.0)
            exits.append(
                Exit(
                    *ends.spans[node.children[0].number],
                    ends.shown_at[node.number],
                    left,
                    right,
                    any(x.name == "IL" for x in node.states),
                    ends.exit_probability * (1 + ends.exit_probability) >= staying,
                )
            )
    return [ends.spans[node.number] for node in ends.entered], exits


def _deleting(
    options: list[Option], deleted: dict[Nonterminal, float], residues: int
) -> Iterator[float]:
    """Yield the probability of each rule with so many residues, if its children emit none."""
    for items, probability, _ in options:
        children = [x for x in items if not isinstance(x, int)]
        if len(items) - len(children) == residues:
            for child in children:
                probability *= deleted.get(child, 0.0)
            yield probability
