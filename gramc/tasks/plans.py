"""What is compiled from a model, kept in the cache because an rRNA's plans take seconds to make.

A model is read, and the compiler imported, only if something is missing there.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from gramc.compiler.cache import default_cache, digest, files_digest
from gramc.tasks.helpers import helped

if TYPE_CHECKING:
    from gramc.compiler.stored import BlockPlan, ScanPlan
    from gramc.formats.family import Family
    from gramc.formats.hits import Cut

Value = TypeVar("Value")
Sides = tuple[bool, bool]  # for the 5' end, and the 3' end

# A thread waits for what another is making.
_making: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()


def missing_sides(trunc: bool, only: Cut | None) -> Sides:
    return trunc and only != "3'", trunc and only != "5'"


class AlignmentPlans(NamedTuple):
    model: BlockPlan
    profile: BlockPlan
    columns: int
    follows_cmalign: bool


def alignment_plans(
    family: Family, local: bool, trunc: bool, only: Cut | None = None
) -> AlignmentPlans:
    from gramc.compiler.block_schedule import block_plan
    from gramc.family.cm2adp import PROTOTYPE
    from gramc.family.configure import configure
    from gramc.family.profile import profile

    configured = configure(family, local, trunc, only)
    return AlignmentPlans(
        block_plan(configured.weighted, configured.hints),
        block_plan(*profile(configured, local, missing_sides(trunc, only))),
        len(family.consensus),
        family.prototype == PROTOTYPE,
    )


def _scan(family: Family, local: bool, trunc: bool, only: Cut | None) -> ScanPlan:
    from gramc.compiler.scan_schedule import scan_plan
    from gramc.family.configure import configure

    configured = configure(family, local, trunc, only, searching=True)
    return scan_plan(configured.weighted, replace(configured.hints, labels=None))


def _bands(family: Family, local: bool, cut: Sides, holds: Sides) -> BlockPlan:
    from gramc.compiler.block_schedule import block_plan
    from gramc.family.configure import configure
    from gramc.family.profile import profile

    flanked = not holds[0], not holds[1]
    return block_plan(*profile(configure(family, local, False), local, cut, flanked))


@dataclass(frozen=True)
class Plans:
    """`key` identifies the model that `family` returns."""

    key: str
    family: Callable[[], Family] = field(compare=False)

    @classmethod
    def of(cls, family: Family) -> Plans:
        weighted, notes = family.weighted, family.annotation
        described = weighted.grammar.axiom, family.consensus, family.prototype, notes
        arrays = weighted.weights, family.background, *weighted.emissions
        parts = [pickle.dumps(weighted.grammar.rules), repr(described).encode()]
        parts += [b"" if array is None else array.tobytes() for array in arrays]
        return cls(hashlib.sha256(b"|".join(parts)).hexdigest(), _Given(family))

    def kept(self, make: Callable[..., Value], *settings: object) -> Value:
        """Return ``make(family, *settings)``. It must be a function of a module."""

        def made() -> Value:
            return helped(partial(self._made, make, settings), self.key)

        return remembered(make.__name__.strip("_"), made, self.key, make.__module__, settings)

    def _made(self, make: Callable[..., Value], settings: tuple[object, ...]) -> Value:
        return make(_family(self), *settings)

    def alignment(self, local: bool, trunc: bool, only: Cut | None = None) -> AlignmentPlans:
        return self.kept(alignment_plans, local, trunc, only)

    def scan(self, local: bool, trunc: bool = False, only: Cut | None = None) -> ScanPlan:
        return self.kept(_scan, local, trunc, only)

    def scan_profile(self, local: bool, cut: Sides, holds: Sides) -> BlockPlan:
        """Return the profile that gives bands for a hit that `holds` some ends of its window."""
        return self.kept(_bands, local, cut, holds)


@lru_cache(maxsize=1)
def _family(plans: Plans) -> Family:
    """A model's plans are wanted one after another."""
    return plans.family()


@dataclass(frozen=True)
class _Given:
    """A function that returns a model, and that can be pickled."""

    family: Family

    def __call__(self) -> Family:
        return self.family


def remembered(kind: str, make: Callable[[], Value], *key: object) -> Value:
    """Return what `make` returns, from the cache if this code has made it for this key before."""
    name = f"{kind}_{digest(_source_digest(), key)}"
    with _making.setdefault(name, threading.Lock()):
        return default_cache().remembered(name, make)


@cache
def _source_digest() -> str:
    found = os.walk(Path(__file__).parent.parent)
    return files_digest(sorted(f"{at}/{x}" for at, _, own in found for x in own if x[-3:] == ".py"))
