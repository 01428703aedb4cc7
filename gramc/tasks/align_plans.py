"""The banded plans of a model and of its profile, cached because an rRNA's take seconds to make."""

import hashlib
import pickle
from functools import cache
from pathlib import Path

from gramc.compiler.block_schedule import BlockPlan, block_plan
from gramc.compiler.cache import default_cache, digest
from gramc.family.configure import configure
from gramc.family.profile import profile
from gramc.formats.family import Family


def alignment_plans(family: Family, local: bool, trunc: bool) -> tuple[BlockPlan, BlockPlan]:
    def make() -> tuple[BlockPlan, BlockPlan]:
        configured = configure(family, local, trunc)
        model = block_plan(configured.weighted, configured.hints)
        return model, block_plan(*profile(configured, local, trunc))

    key = digest(_source_digest(), _model_digest(family), local, trunc)
    return default_cache().remembered(f"plans_{key}", make)


@cache
def _source_digest() -> str:
    """Identify the code that makes plans."""
    package = Path(__file__).parent.parent
    layers = (sorted(package.glob(f"{name}/*.py")) for name in ("adp", "compiler", "family"))
    return hashlib.sha256(b"".join(x.read_bytes() for paths in layers for x in paths)).hexdigest()


def _model_digest(family: Family) -> str:
    weighted, settings = family.weighted, family.annotation.settings
    described = weighted.grammar.axiom, family.consensus, family.prototype, settings
    arrays = weighted.weights, family.background, *weighted.emissions
    parts = [pickle.dumps((weighted.grammar.rules, described))]
    parts += [b"" if array is None else array.tobytes() for array in arrays]
    return hashlib.sha256(b"|".join(parts)).hexdigest()
