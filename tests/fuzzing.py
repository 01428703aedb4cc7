"""Damaged models. One may be refused, but only with a message; one that loads meets every kernel.

python tests/fuzzing.py FORMAT FIRST_SEED COUNT
"""

import io
import json
import math
import random
import struct
import subprocess
import sys
import warnings
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np

import gramc
from gramc.family.library import recalibrated
from gramc.formats.cm import TAILS
from gramc.formats.native import native_text

QUERIES = ["AGGACAGUCCA", "", "ACGUNACGU", "G", "UUAGGACAGUCCAUUGGCAUAGCC"]
# A search would otherwise calibrate each model first.
FITS = dict.fromkeys(TAILS, (0.6, -4.0, 4.0, 1600000, 281252, 0.004))
WORDS = ["", "*", "-1", "0", "1", "3", "40", "9" * 12, "1e300", "-1e300", "nan", "inf", "B", "END"]
WORDS += ["]", "-", "299", "-299", "1e-300", "99999", "yes", "no"]
VALUES = [None, -1, 0, 1, 7, 10**9, 10**400, 1e300, -1e300, 0.5, True, "", "x", "*/", [], {}, [[]]]
NUMBERS = [struct.pack("<i", x) for x in (0, 1, -1, 9, 40, 2**31 - 1, -(2**31), 0x7F800001)]
NUMBERS += [struct.pack("<f", x) for x in (math.inf, math.nan, -0.5, 1e-45, 1e-30, 1, 1e30)]


@cache
def cm_text():
    data = (Path(__file__).parent / "data" / "hairpins.cm").read_bytes()
    return recalibrated(data, "file", {0: FITS})


@cache
def cm_binary():
    command = ["cmconvert", "-b", "-"]
    return subprocess.run(command, input=cm_text(), capture_output=True, check=True).stdout


@cache
def gramc_text(semantics):
    return "".join(native_text([gramc.build(io.BytesIO(cm_text()), semantics=semantics).family]))


def damaged_text(draw):
    lines = [line.split() for line in cm_text().decode().splitlines()]
    for _ in range(draw.choice([1, 1, 2])):
        line = draw.choice(draw.choice([lines, lines[:32]]))
        if draw.random() < 0.1:
            lines[draw.randrange(len(lines))] = line
        else:
            line[draw.randrange(len(line))] = draw.choice(WORDS)
    return gramc.load(io.StringIO("\n".join(map(" ".join, lines))))


def damaged_binary(draw):
    data = bytearray(cm_binary())
    place = draw.randrange(draw.choice([len(data), 400]))
    if draw.random() < 0.5:
        data[place] ^= 1 << draw.randrange(8)
    else:
        data[place : place + 4] = draw.choice(NUMBERS)
    return gramc.load(io.BytesIO(data))


def stored(draw):
    document = json.loads(gramc_text(draw.choice([None, "trace"])))
    document["models"][0]["calibration"] |= {tag: list(fit) for tag, fit in FITS.items()}
    return document, document["models"][0]


def damaged_rules(draw):
    """Keep the file's syntax, so that the grammar is what no model's could be."""
    document, model = stored(draw)
    rules, count = model["rules"], len(model["nonterminals"])
    place = draw.randrange(len(rules))
    head, _, symbols, columns, *_ = rule = rules[place]
    match draw.randrange(7):
        case 0:
            del rules[place]
        case 1:
            rules.insert(place, rule)
        case 2:
            rules[place] = [head, *draw.choice(rules)[1:]]
        case 3:
            rule[2] = [x if x is None else draw.randrange(count) for x in symbols]
        case 4:
            rule[3] = [draw.randint(1, len(model["consensus"]) + 1) for _ in columns]
        case 5:
            bits = draw.choice([None, 0, 200, -2000, 2000])
            for each in (x for x in rules if x[0] == head):
                each[4] = bits
        case 6:
            model["axiom"] = head
    return gramc.load(io.StringIO(json.dumps(document)))


def damaged_gramc(draw):
    document, holder = stored(draw)
    key = draw.choice([*holder, *["rules"] * 8, *["emissions", "settings", "calibration"] * 3])
    while isinstance(holder[key], list | dict) and holder[key] and draw.random() < 0.93:
        holder = holder[key]
        key = draw.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    # Most plain nonsense is refused. A nearby number, or a neighbour's value, often gets through.
    if type(holder[key]) is int and draw.random() < 0.7:
        holder[key] += draw.choice([-5, -2, -1, 1, 2, 5])
    elif isinstance(holder, list) and draw.random() < 0.3:
        holder[key] = draw.choice(holder)
    else:
        holder[key] = draw.choice(VALUES)
    return gramc.load(io.StringIO(json.dumps(document)))


def damaged_consensus(draw):
    marks = list(draw.choice(["", "*<*>*", "((.)[.])", ":<<__>>,A<a>", "{-<>~<.>}"]))
    for _ in range(draw.randrange(3)):
        place = draw.randrange(len(marks) + 1)
        marks[place : place + draw.randrange(2)] = draw.choice([*"*.<>()[]{}Aa,:_-~ \n\0é1", ""])
    document = json.loads("".join(native_text([gramc.build(consensus="".join(marks)).family])))
    document["models"][0]["calibration"] = FITS
    return gramc.load(io.StringIO(json.dumps(document)))


FORMATS = {
    "cm": damaged_text,
    "binary": damaged_binary,
    "gramc": damaged_gramc,
    "rules": damaged_rules,
    "consensus": damaged_consensus,
}


def describe(model):
    model.summary(), model.tree(), model.check()


def score(model, **options):
    assert (model.score(QUERIES, **options) < np.inf).all()


def parse(model):
    for found in filter(None, model.parse(QUERIES)):
        assert len(found.structure) == len(found.sequence)


def align(model, **options):
    rows = model.align(QUERIES, cpu=1, **options).rows
    assert ["".join(filter(str.isalpha, row)).upper() for row in rows] == QUERIES


def search(model, /, **options):
    for hit in model.search(QUERIES, score=-5, cpu=1, **options):
        assert math.isfinite(hit.score)


USES = [
    describe,
    score,
    partial(score, algebra="inside"),
    partial(score, local=True, trunc=True),
    lambda model: model.count(2),
    lambda model: model.fold(QUERIES, semantics="trace", budget=0),
    parse,
    align,
    partial(search, ungapped=0.99, forward=0.99, envelope=0.99, model=0.99),
    partial(search, filters="max", truncated="never"),
]


def fuzz(name, seed):
    """Return how many uses the damaged model served."""
    served = 0
    with suppress(gramc.GramcError):
        model = FORMATS[name](random.Random(seed))
        for use in USES:
            with suppress(gramc.GramcError):
                use(model)
                served += 1
    return served


if __name__ == "__main__":
    warnings.simplefilter("error")
    name, first, count = sys.argv[1], *map(int, sys.argv[2:])
    for seed in range(first, first + count):
        print(seed, end=" ", flush=True)  # A sanitizer ends the process without a word of where.
        print(fuzz(name, seed))
