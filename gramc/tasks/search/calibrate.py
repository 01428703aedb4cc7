"""E-value parameters, fitted to the best hits in a simulated genome as Infernal's are."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Bytes, Floats
from gramc.compiler.scanner import SPAN
from gramc.compiler.windows import Text, Windows
from gramc.errors import InputError
from gramc.formats.files import Path, read_bytes, source_name
from gramc.formats.output import write_bytes
from gramc.tasks.plans import remembered
from gramc.tasks.search.queries import Query
from gramc.tasks.search.scoring import Scorer
from gramc.tasks.search.significance import Mode
from gramc.tasks.workers import Workers

if TYPE_CHECKING:
    from gramc.family.background import Background

# cmcalibrate's genome: five compositions, and the chances per million of moving between them.
_STARTS = np.array([0.157, 0.393, 0.266, 0.003, 0.180])
_COMPOSITIONS = np.array(
    [
        [0.371, 0.129, 0.131, 0.369],
        [0.305, 0.195, 0.192, 0.308],
        [0.238, 0.261, 0.262, 0.238],
        [0.699, 0.001, 0.001, 0.298],
        [0.169, 0.332, 0.330, 0.169],
    ]
)
_MOVES = 1e-6 * np.array(
    [
        [0, 318, 185, 0.26, 12.8],
        [97.6, 0, 91.9, 0.08, 10.2],
        [0.13, 156, 0, 91.5, 52.1],
        [994253, 1437, 1437, 0, 1437],
        [8.3, 21.6, 64.2, 0.17, 0],
    ]
)
_PIECE = 10_000
_TAIL_RATES = {True: 750e-6, False: 250e-6}  # of local hits, and of glocal ones, for each residue
_PILOT = 4  # pieces whose hits are all counted, which also shows where the tail starts
# cmcalibrate's sample leaves an error of about 0.7 bit. The line that default searches use gets a
# larger one, so that ours adds little to any difference from Rfam's.
_MEGABASES, _CLOSE_FIT = 1.6, 4.8
# A model that gramc built is fitted on its first search, so a large one takes a smaller sample.
_BUILT_SAMPLES = (50, 1.6), (200, 0.4), (650, 0.4), (1300, 0.1)  # columns, and megabases
SEED = 181


def random_genome(pieces: int, length: int, random: np.random.Generator) -> Bytes:
    """Draw sequences from the calibration background, end to end."""
    states = np.empty((pieces, length), np.uint8)
    for row in states:
        at, state = 0, random.choice(len(_STARTS), p=_STARTS / _STARTS.sum())
        while at < length:
            stay = random.geometric(leaving := _MOVES[state].sum())
            row[at : at + stay] = state
            at, state = at + stay, random.choice(len(_STARTS), p=_MOVES[state] / leaving)
    return _residues(states.ravel(), random)


def _residues(states: NDArray[np.uint8], random: np.random.Generator) -> Bytes:
    bounds = (_COMPOSITIONS.cumsum(axis=1) / _COMPOSITIONS.sum(axis=1, keepdims=True))[:, :-1]
    draws = random.random(len(states), np.float32)
    beyond = [draws > each.astype(np.float32)[states] for each in bounds.T]
    return np.asarray(np.sum(beyond, axis=0, dtype=np.uint8))


@cache
def _occupancy() -> Floats:
    """Return the share of a piece's residues that each composition emits, on average."""
    step = np.linalg.matrix_power(_MOVES + np.diag(1 - _MOVES.sum(axis=1)), _PIECE // 100)
    shares = sum(_STARTS @ np.linalg.matrix_power(step, k) for k in range(1, 100))
    return np.asarray(shares / np.sum(shares))


class _Piece(NamedTuple):
    """Each piece has every composition in its expected share, which steadies the fit."""

    query: Query
    mode: Mode
    seed: tuple[int, int]
    threshold: float
    longest: int
    stop: NDArray[np.int32]

    def hits(self) -> NDArray[Any]:
        (local, algebra, background), random = self.mode, np.random.default_rng(self.seed)
        if background:
            codes = background.draw(_PIECE, random)
            bits = background.residue_bits(codes).astype(np.float32)
        else:
            ends = np.rint(np.cumsum(_occupancy()) * _PIECE).astype(np.int64)
            states = np.repeat(np.arange(len(ends), dtype=np.uint8), np.diff(ends, prepend=0))
            codes, bits = _residues(states, random), None
        scorer = Scorer(self.query, local, algebra, True, Text(codes, self.stop), bits)
        whole = Windows(np.array([0]), np.array([_PIECE]))
        # An imported model is fitted as cmcalibrate would, which leaves out very short parses.
        limits = "loose" if self.query.summary.imported else "thorough"
        thresholds = np.array([self.threshold])
        return scorer.spans(whole, thresholds, rough=True, longest=self.longest, limits=limits)


def fit(
    query: Query, mode: Mode, workers: Workers, megabases: float | None, seed: int
) -> list[float]:
    """Return the six numbers of an ECM line."""
    if query.summary.imported:
        usual = _CLOSE_FIT if mode.tag == "ECMLI" else _MEGABASES
    else:
        usual = 2 ** np.interp(math.log2(query.info.columns), *np.log2(_BUILT_SAMPLES).T)
        usual = usual if mode[:2] == (True, "inside") else max(usual / 2, _BUILT_SAMPLES[-1][1])
    pieces = round((megabases or usual) * 1e6 / _PIECE)

    def hits(numbers: range, threshold: float, longest: int) -> NDArray[Any]:
        terms = threshold, longest, workers.stop
        tasks = (_Piece(query, mode, (seed, k), *terms) for k in numbers)
        found = np.concatenate([np.zeros(0, SPAN), *workers.map(_Piece.hits, tasks)])
        return found[np.argsort(-found["bits"], kind="stable")]

    pilot = hits(range(_PILOT), -math.inf, query.reach)
    if len(pilot) < 2 * _PILOT:
        raise InputError(f"{query.info.name} cannot be calibrated: it matches too few sequences")
    # Where hits are so long that there are few of them, the tail is their better half.
    rate = min(_TAIL_RATES[mode.local], len(pilot) / (2 * _PILOT * _PIECE))
    best = pilot[: round(4 * rate * _PILOT * _PIECE) + 1]
    # The best random hits are far shorter than the longest real ones, and so is their cost.
    longest = min(int(1.1 * np.quantile(best["end"] - best["start"], 0.98)) + 8, query.reach)
    rest = hits(range(_PILOT, pieces), best["bits"][-1], longest)
    residues, count = pieces * _PIECE, round(len(pilot) * pieces / _PILOT)
    tail = np.sort(np.append(best["bits"], rest["bits"]))[::-1][: round(rate * residues)]
    slope = 1 / max(float(tail.mean() - tail[-1]), 1e-3)
    start, fraction = float(tail[-1]), len(tail) / count
    return [slope, start + math.log(fraction) / slope, start, residues, count, fraction]


def calibration(
    query: Query,
    workers: Workers,
    megabases: float | None = None,
    seed: int = SEED,
    background: Background | None = None,
) -> Iterator[tuple[str, list[float]]]:
    """Yield the tag and numbers of each of the four lines."""
    if megabases is not None and not 0.1 <= megabases <= 160:
        raise InputError("a calibration takes from 0.1 to 160 megabases")
    for mode in (Mode(x, y, background) for y in ("cyk", "inside") for x in (True, False)):
        yield mode.tag, fit(query, mode, workers, megabases, seed)


def default_fit(query: Query, mode: Mode, workers: Workers) -> list[float]:
    """Return the line that `calibration` would, from the cache if it has been fitted before."""
    arguments = mode, workers, None, SEED
    return remembered("fit", lambda: fit(query, *arguments), query.key, mode.tag)


def calibrate_file(
    path: Path,
    wanted: str | None,
    workers: Workers,
    megabases: float | None = None,
    seed: int = SEED,
    progress: Callable[[int], object] = int,
    background: Background | None = None,
) -> None:
    """Rewrite a model file with new lines for all its models, or for those that are named."""
    from gramc.family import library

    name = source_name(path)
    if name.endswith(".i1m"):
        raise InputError("calibrate the library itself, and then press it again").at(name)
    if path != "-" and os.path.exists(path) and not os.access(path, os.W_OK):
        raise InputError("the file is read-only").at(name)
    data, lines = read_bytes(path), {}
    for stored in library.choose(library.split_models(data, name), wanted, name):
        if background and stored.format == "binary":
            raise InputError("a binary model has no room for a background's calibration").at(name)
        query = Query.of(library.load_stored(data[stored.start : stored.end], stored, name))
        lines[stored.number] = dict(calibration(query, workers, megabases, seed, background))
        progress(1)
    write_bytes(path, library.recalibrated(data, name, lines))
