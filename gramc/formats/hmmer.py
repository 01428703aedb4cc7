"""The HMMER3 profile that follows each model in a .cm file."""

from typing import NamedTuple

import numpy as np

from gramc.alphabet import Floats
from gramc.errors import InputError

MM, MI, MD, IM, II, DM, DD = range(7)


class Statistic(NamedTuple):
    """Where random sequences' scores lie, in bits, and how fast their tail falls."""

    location: float
    slope: float


class Profile(NamedTuple):
    """Probabilities. `moves` has a row for the start and for each column, in the order MM to DD."""

    match: Floats
    moves: Floats
    letters: str
    longest: int  # MAXL: the longest hit that is expected
    statistics: dict[str, Statistic]  # by stage: MSV, VITERBI and FORWARD


def parse_profile(text: str, source: str) -> Profile:
    try:
        header, body = text.split("\nHMM ")
        tags = [line.split() for line in header.split("\n")]
        numbers = {x[0]: int(x[1]) for x in tags if x[:1] in (["LENG"], ["MAXL"])}
        statistics = {x[2]: Statistic(float(x[3]), float(x[4])) for x in tags if x[:1] == ["STATS"]}
        lines = [x for line in body.split("\n") if (x := line.replace("*", "inf").split())][2:]
        lines = lines[lines[0][0] == "COMPO" : -1]
        with np.errstate(over="ignore"):
            match = np.exp(-np.array([x[1:5] for x in lines[2::3]], float))
            moves = np.exp(-np.array(lines[1::3], float))
        letters = "".join(x[6][0] if len(x) > 6 else "x" for x in lines[2::3])
        columns, longest = numbers["LENG"], numbers["MAXL"]
        sound = (
            (match.shape, moves.shape) == ((columns, 4), (columns + 1, 7))
            and np.allclose(match.sum(axis=1), 1, atol=0.01)
            and ((moves >= 0) & (moves <= 1)).all()
            and np.allclose(np.add.reduceat(moves, [MM, IM, DM], axis=1), 1, atol=0.01)
            and (moves[:, MD] < 1).all()
            and longest > 0
            and all(abs(x) < 1e3 and 0.1 < y < 10 for x, y in statistics.values())
            and statistics.keys() >= {"MSV", "FORWARD"}
        )
    except (ValueError, IndexError, KeyError):
        sound = False
    if not sound:
        raise InputError("its filter profile is damaged").at(source)
    return Profile(match, moves, letters, longest, statistics)
