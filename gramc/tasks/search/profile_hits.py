"""Hits of the filter profile alone, scored as HMMER scores its domains."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import RNA, Floats, Integers
from gramc.compiler.banded import DOUBLE, Banded, Job, Worker
from gramc.compiler.banded import Task as BlockTask
from gramc.compiler.chains import Chain
from gramc.compiler.stored import BlockPlan
from gramc.compiler.windows import Text, Windows, distinct
from gramc.formats.hits import KINDS, MATCHED, Path
from gramc.tasks.search import cascade
from gramc.tasks.search.found import Aligned, Candidates, Passed, Task, split_paths
from gramc.tasks.search.passes import PROFILE_PASS
from gramc.tasks.search.queries import Query
from gramc.tasks.search.rivals import winners

if TYPE_CHECKING:
    from gramc.formats.family import Family

_TAIL = 0.1
_NULL2_ODDS = 1 / 256
_BUDGET = 64_000_000
_CELLS_AT_ONCE = 2_000_000


class _Compiled(NamedTuple):
    backwards: Chain
    plan: BlockPlan
    odds: Floats  # by column and residue


def _flank(length: int) -> float:
    """Return the weight of each residue around a hit, in a sequence of this length."""
    return length / (length + 2)


def _profile(family: Family) -> _Compiled:
    from gramc.compiler.block_schedule import block_plan
    from gramc.family.filters import flanked, local_paths
    from gramc.tasks.search.summaries import filter_profile

    paths = local_paths(profile := filter_profile(family))
    plan = block_plan(*flanked(paths, _flank(profile.longest)))
    return _Compiled(paths.reversed().chain(), plan, np.exp2(paths.match))


@lru_cache(maxsize=16)
def _compiled(query: Query) -> tuple[_Compiled, Banded]:
    compiled = query.plans.kept(_profile)
    return compiled, Banded(compiled.plan)


def profile_hits(task: Task, windows: Windows) -> tuple[Candidates, list[Aligned]]:
    query, strands, own = task.query, task.strands, task.query.summary
    chains = own.local, _compiled(query)[0].backwards
    # An envelope needs some score even with no filter, or there would be no end of them.
    score = cascade.passing_score(query, "FORWARD", task.pvalues.envelope or 0.02)
    wider = strands.around(windows, own.profile_longest, own.profile_longest)
    envelopes = cascade.envelopes(query, chains, score, strands, wider, own.profile_longest, _TAIL)
    task.tell(Passed.ENVELOPES, envelopes)
    found, paths = Candidates.none(), dict[int, Path]()
    shares = np.cumsum(envelopes.lengths * own.info.columns) // _CELLS_AT_ONCE
    for share in distinct(shares):
        some, own_paths = _scored(query, strands.text, envelopes.take(shares == share))
        found = found.beside(some)
        paths.update(zip(some.windows.starts.tolist(), own_paths, strict=True))
    found = found.take(found.bits >= task.reporting(found.spans))
    found = task.owned(found.take(winners(found.spans, found.bits)))
    return found, [Aligned(paths[start], "-") for start in found.windows.starts.tolist()]


def _scored(query: Query, text: Text, envelopes: Windows) -> tuple[Candidates, list[Path]]:
    """A hit is the matched part of its envelope's most accurate alignment."""
    compiled, banded = _compiled(query)
    batch, order = envelopes.batch(text), np.arange(envelopes.size)
    job = Job(batch, banded.plan, Worker(text.stop), _BUDGET, 16 * _BUDGET)
    banded.measure(DOUBLE, job, order)
    offsets = np.append(0, np.cumsum(job.sizes[:, 2]))
    arrays: dict[str, Any] = {
        "labels": np.zeros(len(batch.codes), np.int32),
        "confidence": np.zeros(len(batch.codes), np.float32),
        "posteriors": np.zeros(offsets[-1]),
        "posterior_offsets": offsets,
    }
    bits = banded.run(BlockTask.OUTSIDE, DOUBLE.sums, job, order, **arrays)
    banded.run(BlockTask.TRACE, DOUBLE.best, job, order, True, **arrays)

    inner, bias = Windows(np.zeros_like(order), np.ones_like(order)), np.zeros(len(order))
    for k, path in enumerate(split_paths(batch, arrays["labels"], None)):
        if len(matched := np.flatnonzero(path.labels % KINDS == MATCHED)):
            inner.starts[k], inner.ends[k] = matched[0], matched[-1] + 1
        posteriors = arrays["posteriors"][offsets[k] : offsets[k + 1]]
        bias[k] = _null2(compiled.odds, posteriors, job.ranges[k, :, 1], path.codes)
    places = zip(*((batch.offsets[:-1] + side).tolist() for side in inner), strict=True)
    paths = [
        Path(batch.codes[a:b], arrays["labels"][a:b], arrays["confidence"][a:b]) for a, b in places
    ]
    bits += _length_bits(query, envelopes.lengths) - bias
    spans = Windows(envelopes.starts + inner.starts, envelopes.starts + inner.ends)
    return Candidates(spans, envelopes, bits, bias, np.full(len(bits), PROFILE_PASS)), paths


def _null2(
    odds: Floats, posteriors: Floats, sizes: NDArray[np.int32], codes: NDArray[np.uint8]
) -> float:
    """Return the bits lost to a null model that emits what the profile's used columns do."""
    used, held = np.zeros(len(sizes)), sizes > 0
    used[held] = np.add.reduceat(posteriors, (np.cumsum(sizes) - sizes)[held])
    matches = used[KINDS::KINDS][: len(odds)]
    null = (matches @ odds + len(codes) - matches.sum()) / len(codes)
    bits = np.log2(RNA.shares @ null)[codes].sum()
    return float(np.logaddexp2(0, bits + math.log2(_NULL2_ODDS)))


def _length_bits(query: Query, envelopes: Integers) -> Floats:
    """Score a hit as if it lay in a sequence of the longest expected length."""
    longest = query.summary.profile_longest
    flanks = (longest - envelopes).clip(0) * math.log2(_flank(longest))
    null = longest * math.log2(longest / (longest + 1)) - math.log2(longest + 1)
    return np.asarray(2 * math.log2(2 / (longest + 2)) + flanks - null)
