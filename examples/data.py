"""The examples' real data, split into what they train on and what is held out."""

import math
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import gramc
from gramc.alphabet import SKIPPED, Floats, Integers
from gramc.family.seed import read_seed
from gramc.formats.fasta import read_fasta
from gramc.formats.files import read_text
from gramc.formats.stockholm import parse_stockholm


class Member(NamedTuple):
    sequence: str
    columns: Integers  # each residue's consensus column, or -1 for an insertion


class Family(NamedTuple):
    structure: str
    training: list[Member]
    held_out: list[Member]


def family(path: Path) -> Family:
    """Read an Rfam seed, and hold out a random quarter of its members."""
    (alignment,) = parse_stockholm(read_text(path), str(path))
    seed = read_seed(alignment)
    column_of = np.full(seed.codes.shape[1], -1)
    column_of[seed.columns] = range(len(seed.columns))
    members = [
        Member(gramc.RNA.decode(x[x != SKIPPED]), column_of[x != SKIPPED]) for x in seed.codes
    ]
    random.Random(0).shuffle(members)
    return Family(seed.structure, members[len(members) // 4 :], members[: len(members) // 4])


def texts(members: Sequence[Member]) -> list[str]:
    return [member.sequence for member in members]


def genome(path: Path) -> str:
    """Return the first sequence of a FASTA file."""
    return gramc.DNA.decode(next(read_fasta(path, gramc.DNA)).sequences[0])


def bits_per_letter(scores: Floats, sequences: Sequence[str]) -> float:
    return float(-scores.sum() / math.log(2) / sum(map(len, sequences)))


def report(figures: Mapping[str, Mapping[str, float]]) -> None:
    for model, own in figures.items():
        print(f"{model}:", ", ".join(f"{what} {value:.4g}" for what, value in own.items()))
