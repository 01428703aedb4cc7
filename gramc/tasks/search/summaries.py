"""Preparing a model for searches: its filter profile, and that profile's statistics."""

import math

import numpy as np

from gramc.alphabet import Floats
from gramc.compiler.chains import Chain
from gramc.compiler.semirings import MAX_PLUS
from gramc.compiler.windows import Text, Windows
from gramc.errors import InputError
from gramc.family import cm2adp, filters
from gramc.family.consensus import MAX_COLUMNS
from gramc.family.rules import SETTINGS
from gramc.formats.family import Family
from gramc.formats.hits import ModelInfo
from gramc.formats.hmmer import Profile, Statistic, parse_profile
from gramc.tasks.plans import Plans
from gramc.tasks.search.cascade import forward_offset, spreads, ungapped_offset
from gramc.tasks.search.queries import Summary

_SAMPLES = 1024
_TAIL = 0.04  # of the Forward scores, which is where they fall off exponentially
_MOST_SAMPLED_CELLS = 1e9
# Infernal's filters also count paths with several hits, which raises random scores by these bits.
_SEVERAL_HITS = {"MSV": 0.2, "VITERBI": 0.2, "FORWARD": 1.6, "WHOLE": 2.9}


def summarise(family: Family) -> Summary:
    notes, columns = family.annotation, len(family.consensus)
    if not columns:
        raise InputError(f"{notes.name} has no columns to search with")
    profile, longest = filter_profile(family), longest_hit(family)
    statistics = dict(profile.statistics)
    if "EFP7GF" in notes.calibration:
        statistics["WHOLE"] = Statistic(*notes.calibration["EFP7GF"])
    if not statistics.keys() >= {"MSV", "FORWARD", "WHOLE"}:
        statistics = filter_statistics(profile) | statistics
    summary = Summary(
        ModelInfo(notes.name, notes.accession, notes.description, columns, 0),
        "<" in family.consensus,
        family.prototype == cm2adp.PROTOTYPE,
        not notes.filter_profile,
        longest,
        profile.longest,
        notes.cutoffs,
        notes.calibration,
        (SETTINGS | notes.settings)["N3OMEGA"],
        family.background,
        statistics,
        filters.ungapped(profile),
        filters.local_paths(profile).chain(),
        filters.composed(profile, 2 * max(longest, 1)),
    )
    _check(summary)
    return summary


def longest_hit(family: Family) -> int:
    stated = family.annotation.settings.get("W")
    return Plans.of(family).scan(local=True).longest if stated is None else int(stated)


def filter_profile(family: Family) -> Profile:
    notes = family.annotation
    if not notes.filter_profile:
        return filters.own_profile(family, longest_hit(family) * 5 // 4)
    profile = parse_profile(notes.filter_profile, notes.name)
    if len(profile.match) != len(family.consensus):
        raise InputError("its filter profile does not have the model's columns").at(notes.name)
    return profile


def filter_statistics(profile: Profile) -> dict[str, Statistic]:
    """Fit each filter's location on random sequences. The slope is HMMER's estimate."""
    columns = len(profile.match)
    information = np.sum(profile.match * np.log2(np.maximum(profile.match, 1e-30) * 4))
    slope = math.log(2) + 1.44 / max(float(information), 10)

    def sample(chain: Chain, length: int, best: bool = False) -> Floats:
        count = int(np.clip(_MOST_SAMPLED_CELLS / (length * columns), 64, _SAMPLES))
        codes = np.random.default_rng(181).integers(4, size=count * length, dtype=np.uint8)
        text, starts = Text(codes, np.zeros(1, np.int32)), np.arange(count) * length
        windows = Windows(starts, starts + length)
        if best:
            return np.asarray(chain.spreads(MAX_PLUS, text, windows, tile=length + 1)["bits"])
        return np.asarray(spreads(chain, text, windows)["bits"] + forward_offset(length))

    def exponential(bits: Floats) -> float:
        return float(np.quantile(bits, 1 - _TAIL)) + math.log(_TAIL) / slope

    def gumbel(bits: Floats) -> float:
        return -math.log(np.mean(np.exp(-slope * bits))) / slope

    local = filters.local_paths(profile).chain()
    locations = {
        "MSV": gumbel(sample(filters.ungapped(profile), 200, True) + ungapped_offset(200, columns)),
        "VITERBI": gumbel(sample(local, 200, True) + forward_offset(200)),
        "FORWARD": exponential(sample(local, 100)),
        "WHOLE": exponential(sample(filters.whole_paths(profile).chain(), max(100, 2 * columns))),
    }
    return {stage: Statistic(x + _SEVERAL_HITS[stage], slope) for stage, x in locations.items()}


def _check(summary: Summary) -> None:
    fits = [line for tag, line in summary.calibration.items() if tag != "EFP7GF"]
    faults = {
        "W": not 0 < summary.longest <= 5 * MAX_COLUMNS,
        "MAXL": summary.profile_longest > 10 * MAX_COLUMNS,
        "N3OMEGA": not 0 <= summary.bias_odds <= 1,
        "EFP7GF": not summary.statistics["WHOLE"].slope > 0,
        "calibration": any(len(x) != 6 or min(x[0], x[3], x[4]) <= 0 for x in fits),
    }
    for name in filter(faults.__getitem__, faults):
        raise InputError(f"its {name} is out of range").at(summary.info.name)
