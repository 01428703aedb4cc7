"""The filters: ungapped seeds, local Forward, composition, and envelopes.

P-values mean what they do in Infernal, whose files give the statistics. Its scores include the
cost of the residues around a hit, which ours leave out: hence the offsets.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Floats
from gramc.compiler.chains import SEED_TILE, Chain, Seeds, find_seeds
from gramc.compiler.semirings import MAX_PLUS, ODDS_32, ODDS_64
from gramc.compiler.windows import Text, Windows
from gramc.formats.hmmer import Statistic
from gramc.tasks.search.chunks import Strands
from gramc.tasks.search.queries import Query

# Our windows are not Infernal's, so each stage gives way by some bits to keep all that it keeps.
_UNGAPPED_SLACK, _SLACK, _STRICT_SLACK, _LEAST_SLACK = 0.3, 2.5, 1.5, 0.5
_STRICT = 2e-4  # Such P-values are chosen for speed.
_PIECE, _PIECE_OVERLAP = 2048, 96  # No seed needs a longer diagonal than the overlap.
_STRETCH, _MARGIN = 1.1, 8  # the residues that a seed's window has for each column, and besides
_FORWARD_TILE = 32
_SAME_BITS = 2
# Infernal takes off all that composition scores, but its paths with several hits win some back.
_DISCOUNT = 0.75


def ungapped_offset(length: int, columns: int) -> float:
    return float(forward_offset(length)) + math.log2(2 / (columns * (columns + 1)))


def forward_offset(length: Any) -> Any:
    return np.log2(4.5 * (length + 1) / (length + 3) ** 2) - 2 / math.log(2)


def passing_score(query: Query, stage: str, pvalue: float) -> float:
    """A large model gives way less: its junk costs more, and its hits stand out more."""
    slack = np.interp(math.log(query.info.columns), np.log([150, 1000]), [_SLACK, _LEAST_SLACK])
    most = _STRICT_SLACK if pvalue <= _STRICT else _SLACK
    return _tail_score(query.summary.statistics[stage], pvalue) - min(float(slack), most)


def _tail_score(statistic: Statistic, pvalue: float) -> float:
    return statistic.location - math.log(pvalue) / statistic.slope


def seed_windows(
    queries: Sequence[Query], pvalues: Sequence[float], strands: Strands, views: Windows
) -> list[Windows]:
    """Return for each model the stretches that a hit with a good ungapped diagonal would cover."""

    def floor(query: Query, pvalue: float) -> float:
        own = query.summary
        score = _tail_score(own.statistics["MSV"], -math.log1p(-pvalue))
        return score - ungapped_offset(own.profile_longest, own.info.columns) - _UNGAPPED_SLACK

    def windows(query: Query, seeds: Seeds) -> Windows:
        before = (seeds.columns + seeds.width) * _STRETCH + _MARGIN
        after = (query.info.columns - seeds.columns) * _STRETCH + _MARGIN + SEED_TILE
        points = Windows(seeds.positions, seeds.positions)
        return strands.around(points, before.astype(np.int64), after.astype(np.int64)).merged()

    chains = [(x.summary.ungapped, floor(x, p)) for x, p in zip(queries, pvalues, strict=True)]
    found = find_seeds(chains, strands.text, views.cut(_PIECE, _PIECE_OVERLAP))
    return list(map(windows, queries, found))


def forward_filter(
    query: Query, pvalue: float, strands: Strands, windows: Windows, composition: bool
) -> Windows:
    """Keep the pieces of windows whose local alignments weigh enough.

    With `composition`, they must do so by more than what their composition alone gives them.
    """
    span, text = int(query.info.columns * _STRETCH) + 2 * _MARGIN, strands.text
    score = passing_score(query, "FORWARD", pvalue)

    def tested(pieces: Windows) -> tuple[Windows, Windows]:
        """Return those that pass, and those that fail only for their composition."""
        margins = forward_bits(query, text, pieces) + _offsets(query, strands, pieces) - score
        pieces, margins = pieces.take(margins >= 0), margins[margins >= 0]
        if not (composition and pieces.size):
            return pieces, Windows.none()
        clear = margins >= _DISCOUNT * _composition_bits(query, text, pieces)
        return pieces.take(clear), pieces.take(~clear)

    passed, skewed = tested(windows.cut(2 * span + _FORWARD_TILE, span))
    # A skewed stretch must not sink the hit beside it, so these are tried in smaller pieces.
    return passed.beside(tested(skewed.merged().cut(span, span))[0]) if skewed.size else passed


def _composition_bits(query: Query, text: Text, windows: Windows) -> Floats:
    """Return what each window scores by stretches that share only the model's composition."""
    own = query.summary
    some = spreads(own.composed, text, windows, tile=_FORWARD_TILE)["bits"]
    unstarted = windows.lengths / (2 * own.longest * math.log(2))
    return np.asarray(np.maximum(np.logaddexp2(0, some) - unstarted, 0))


def forward_bits(query: Query, text: Text, windows: Windows) -> Floats:
    """Return the total of each window's local alignments. One beyond float32 is infinite."""
    found = query.summary.local.spreads(ODDS_32, text, windows, tile=_FORWARD_TILE)
    return np.asarray(found["bits"])


def _offsets(query: Query, strands: Strands, windows: Windows) -> Floats:
    """Scores count for more in the shorter windows at the ends of a sequence."""
    views = strands.views.take(strands.view_of(windows.starts))
    at_end = (windows.starts == views.starts) | (windows.ends == views.ends)
    usual = np.where(at_end, query.reach, query.summary.profile_longest)
    return np.asarray(forward_offset(np.minimum(views.lengths, usual)))


def spreads(chain: Chain, text: Text, windows: Windows, **options: Any) -> NDArray[Any]:
    """Sum over paths, or take the best where the sum is out of range, and so beyond doubt."""
    found = chain.spreads(ODDS_64, text, windows, **options)
    beyond = ~np.isfinite(found["bits"])
    found[beyond] = chain.spreads(MAX_PLUS, text, windows.take(beyond), **options)
    return found


def envelopes(
    query: Query,
    chains: tuple[Chain, Chain],
    score: float,
    strands: Strands,
    windows: Windows,
    reach: int,
    tail: float,
) -> Windows:
    """Find where hits lie, given a chain for each direction and the score that a hit needs.

    Each window's best hit is taken out in turn, so that a strong one cannot hide its neighbours.
    All but `tail` of the profile's paths start and end within an envelope.
    """
    found, text, columns = Windows.none(), strands.text, query.info.columns
    options = {"near": columns // 2 + _MARGIN, "tail": tail}
    windows = windows.merged().cut(4 * reach, reach)
    while windows.size:
        starts = spreads(chains[0], text, windows, **options)
        passed = starts["bits"] + _offsets(query, strands, windows) >= score
        windows, starts = windows.take(passed), starts[passed]
        first, peak = windows.starts + starts["first"], windows.starts + starts["peak"]
        # A long insertion can take a hit beyond its model's reach.
        ahead = Windows(first, np.minimum(peak + 2 * reach, windows.ends))
        ends = spreads(chains[1], text, ahead, backwards=True, **options)
        last = np.maximum(ahead.ends - ends["peak"], peak + 1)
        # The best end may be that of a later copy, which is as good without the first half.
        doubtful = np.flatnonzero(last - peak > _STRETCH * columns + _MARGIN)
        while len(doubtful):
            later = Windows(peak[doubtful] + columns // 2 + 1, ahead.ends[doubtful])
            again = spreads(chains[0], text, later, **options)
            moved = again["bits"] > ends["bits"][doubtful] - _SAME_BITS
            moved &= later.starts + again["peak"] < last[doubtful]
            doubtful, origins, again = doubtful[moved], later.starts[moved], again[moved]
            first[doubtful], peak[doubtful] = origins + again["first"], origins + again["peak"]
            doubtful = doubtful[last[doubtful] - peak[doubtful] > _STRETCH * columns + _MARGIN]
        found = found.beside(Windows(first, np.maximum(ahead.ends - ends["first"], last)))
        rest = Windows(windows.starts, peak).beside(Windows(last, windows.ends))
        windows = rest.take(rest.lengths > min(columns // 4, 30))
    return found.take(found.outermost())
