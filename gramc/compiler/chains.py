"""Chains: a link's rules repeated along many columns, run with a window in each lane."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramc.alphabet import Floats
from gramc.compiler.cache import default_cache
from gramc.compiler.links import ANY_RESIDUE, Link
from gramc.compiler.semirings import SATURATING, Semiring
from gramc.compiler.structs import Struct
from gramc.compiler.targets import chain_columns, load_chain
from gramc.compiler.windows import Text, Windows, collected

SEED_TILE = 32
_CODES = 16
_SEED = np.dtype([(name, "i4") for name in ("chain", "window", "position", "column")])
_SPREAD = np.dtype([("bits", "f8"), ("peak", "i8"), ("first", "i8")])


class Seeds(NamedTuple):
    """Each stands for `SEED_TILE` positions and `width` columns from these on."""

    positions: NDArray[np.int64]
    columns: NDArray[np.int32]
    width: int


class Chain(NamedTuple):
    """Bits by [column, weighted rule] and by [column, scored rule, residue], in the gauge."""

    link: Link
    weights: Floats
    tables: Floats

    def spreads(
        self,
        semiring: Semiring,
        text: Text,
        windows: Windows,
        *,
        tile: int = 1,
        backwards: bool = False,
        near: int = 0,
        tail: float = 0,
    ) -> NDArray[Any]:
        """Return a `gramc_spread` for each window. A total beyond the range is infinite."""
        spreads = np.zeros(windows.size, _SPREAD)
        if windows.size:
            options = {"tile": tile, "backwards": backwards, "near": near, "tail": tail}
            _run(semiring, [(self, 0.0)], text, windows, spreads=spreads, **options)
        return spreads

    def fields(self, semiring: Semiring) -> dict[str, Any]:
        columns = -(-len(self.weights) // (width := chain_columns(semiring))) * width
        weights = np.full((columns, self.weights.shape[1]), -np.inf)
        tables = np.full((columns, self.tables.shape[1], _CODES), -np.inf)
        weights[: len(self.weights)] = self.weights
        tables[: len(self.weights), :, :ANY_RESIDUE] = self.tables
        tables[: len(self.weights), :, ANY_RESIDUE] = self.tables.mean(axis=2)
        values = {"weights": semiring.values(weights), "tables": semiring.values(tables)}
        return {**values, "columns": columns}


def find_seeds(chains: Sequence[tuple[Chain, float]], text: Text, windows: Windows) -> list[Seeds]:
    """For chains of one link, find where a derivation of at least so many bits starts.

    Scores are saturating bytes, and derivations start and end anywhere at no cost.
    """
    seeds = _run(SATURATING, chains, text, windows, tile=SEED_TILE)
    seeds = seeds[np.argsort(seeds["chain"].astype(np.uint16), kind="stable")]
    positions = windows.starts[seeds["window"]] + np.maximum(seeds["position"], 0)
    bounds = np.searchsorted(seeds["chain"], np.arange(1, len(chains)))
    parts = zip(np.split(positions, bounds), np.split(seeds["column"], bounds), strict=True)
    return [Seeds(*part, chain_columns(SATURATING)) for part in parts]


def _run(
    semiring: Semiring,
    chains: Sequence[tuple[Chain, float]],
    text: Text,
    windows: Windows,
    **fields: Any,
) -> NDArray[Any]:
    ffi, driver = default_cache().ffi, load_chain(semiring, chains[0][0].link)
    structs = [
        Struct(ffi, "gramc_chain", chain.fields(semiring) | {"floor": _floor(bits)})
        for chain, bits in chains
    ]
    table = ffi.new("gramc_chain[]", [each.pointer[0] for each in structs])
    order = np.argsort(-windows.lengths, kind="stable")
    job = text.job(
        ffi, "gramc_chain_job", windows, order, chains=table, chain_count=len(chains), **fields
    )
    finished = driver.search(ffi.NULL, job.pointer)
    seeds = collected(ffi, driver, job.pointer.seeds, job.pointer.seed_count, _SEED)
    if not finished:
        raise MemoryError
    return seeds


def _floor(bits: float) -> int:
    return min(max(int(bits * SATURATING.units), 1), 255) - 128
