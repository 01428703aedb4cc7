"""Every kind of kernel, run on edge lengths and edge bands with the instruction set in $GRAMC_ISA.

The sanitizers watch these runs, and .ci/installs compares their numbers between compilers and
machines. To add a kind, add a function that yields its results.

    python tests/kernel_kinds.py [--save FILE | --expect FILE] [KIND ...]
"""

import argparse
import pickle
from functools import cache
from pathlib import Path

import numpy as np
from generators import random_sequence

import gramc
from gramc.adp import BASE, Algebra, Grammar, Nonterminal, PositionWeights, Weights, f
from gramc.alphabet import RNA
from gramc.compiler.banded import DOUBLE, SINGLE, Task
from gramc.compiler.chains import find_seeds
from gramc.compiler.derivations import Request
from gramc.compiler.program import Constrained
from gramc.compiler.scanner import Bias, Scanner
from gramc.compiler.semirings import INSIDE, LOG_SUM, MAX_PLUS, ODDS_32, ODDS_64
from gramc.compiler.walks import Walker
from gramc.compiler.windows import Text, Windows
from gramc.family import filters
from gramc.family.folding import G6
from gramc.tasks.plans import Plans
from gramc.tasks.search.summaries import filter_profile

DATA = Path(__file__).parent / "data"
# Around each width of a vector, and the longest query that may share one.
LENGTHS = (0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 128, 129)
SEMIRINGS = MAX_PLUS, ODDS_32, ODDS_64, LOG_SUM
KINDS = {}


def kind(function):
    KINDS[function.__name__] = function
    return function


@cache
def imported():
    return gramc.load(DATA / "hairpins.cm")


@cache
def built():
    return gramc.build(consensus="*<<*>*<>>")


def batches(lengths=LENGTHS, copies=4):
    """Yield each query alone, so that no other's memory hides an overrun, and then all together."""
    rng = np.random.default_rng(0)
    queries = [random_sequence(rng, n, 0.1 * (n % 2)) for n in lengths]
    for group in *([query] for query in queries), queries * copies:
        batch = RNA.encode(group)
        yield type(batch)(batch.codes.copy(), batch.offsets)


def windows():
    for batch in batches(LENGTHS[1:]):
        ends = batch.offsets
        yield Text(batch.codes, np.zeros(1, np.int32)), Windows(ends[:-1], ends[1:])


def edge_bands(lengths, gaps):
    """Yield bands by [sequence, gap, first or last position], from all of a query to none of it."""
    rng, length = np.random.default_rng(1), np.repeat(lengths[:, None], gaps, 1)
    diagonal = length * np.arange(gaps) // (gaps - 1)
    for first, last in [
        (0 * length, length),
        (diagonal, diagonal),
        (0 * length, 0 * length),
        (length, length),
        (length - diagonal, length - diagonal),
        (length, 0 * length),
        np.sort(rng.integers(length + 1, size=(2, *length.shape)), axis=0),
    ]:
        yield np.stack([first, last], axis=2).astype(np.int32)


@kind
def strips():
    for batch in batches():
        for wide in False, True:
            for semiring in SEMIRINGS:
                yield built().program.score(batch, [semiring], wide=wide)
        yield imported().score(batch, local=True, trunc=True)
        yield gramc.build(consensus="").score(batch)


@kind
def counting():
    for length in LENGTHS:
        yield str(built().count(length))


@kind
def derivations():
    for batch in batches():
        for parses in built().best_parses(batch, 1), built().best_parses(batch, 3):
            yield [parse.bits for each in parses for parse in each]
        yield [len(each) for each in built().sample(batch, 3, seed=1)]


@kind
def constrained():
    deriver = built().folder("structure").deriver
    for batch in batches():
        best = np.concatenate(deriver.labels(batch, Request())[1], axis=1)[0]
        for lowest, highest in (best, best), (best - 1, best + 1), (best + 1, best):
            bounded = Constrained(batch.codes, batch.offsets, lowest, highest)
            for wide in False, True:
                yield deriver.program.score(bounded, INSIDE, wide=wide)
            yield deriver.labels(bounded, Request(2, seed=1))[0]


@kind
def blocks():
    aligner = built().aligner(True, True)
    for batch in batches():
        for method in "optacc", "cyk", "sample":
            for mxsize in 1e-3, 1e3:  # With little memory, blocks are computed again.
                alignment = built().align(batch, method=method, mxsize=mxsize, fixedtau=True)
                yield [result.bits * (method != "sample") for result in alignment.results]
        yield np.concatenate(built().posteriors(batch))
        yield built().expected_counts(batch)
        job, order = aligner.job(batch), np.arange(len(batch))
        for bands in edge_bands(batch.lengths, job.bands.shape[1]):
            job.bands[:], job.banded[:], job.open[:] = bands, True, (0, bands.shape[1] - 1)
            for precision in SINGLE, DOUBLE._replace(sums=(LOG_SUM,)):
                yield from _in_bands(aligner.model, precision, job, order)


def _in_bands(model, precision, job, order):
    job.modes[:] = -1
    model.measure(precision, job, order)
    sizes = job.sizes[:, 2]
    found = {
        "labels": np.zeros(len(job.batch.codes), np.int32),
        "confidence": np.zeros(len(job.batch.codes), np.float32),
        "posteriors": np.empty(sizes.sum(), f"f{precision.best[0].bytes}"),
        "posterior_offsets": np.cumsum(sizes) - sizes,
    }
    yield (bits := model.run(Task.OUTSIDE, precision.sums, job, order, **found))
    for positional in False, True:
        yield model.run(Task.TRACE, precision.best, job, order[bits > -np.inf], positional, **found)


@kind
def scans():
    scanner = Scanner(Plans.of(built().family).scan(local=True, trunc=True))
    bias = Bias(0.25, RNA.shares, np.full(4, 0.25))
    for text, each in windows():
        cases = [{"longest": n, "bias": bias} for n in (1, 15, 16, 17, 1000)]
        cases += [{"longest": 40, "holds": (True, True)}]
        gaps = len(built().consensus) + 1
        cases += [{"longest": 40, "bands": x} for x in edge_bands(each.lengths, gaps)]
        for options in cases:
            for semiring in SEMIRINGS:
                spans = scanner.spans([semiring], text, each, np.full(each.size, -50.0), **options)
                yield spans["bits"].max(initial=-np.inf)


@kind
def chains():
    profile = filter_profile(imported().family)
    gapped, ungapped = filters.local_paths(profile).chain(), filters.ungapped(profile)
    for text, each in windows():
        for options in {}, {"tile": 32, "near": 5, "tail": 0.01}, {"backwards": True}:
            for semiring in ODDS_32, ODDS_64:
                yield gapped.spreads(semiring, text, each, **options)["bits"]
        yield filters.composed(profile, 80).spreads(ODDS_64, text, each, tile=32)["bits"]
        yield ungapped.spreads(MAX_PLUS, text, each, tile=130)["bits"]
        for seeds in find_seeds([(ungapped, 0.0), (ungapped, 5.0)], text, each):
            yield sorted(zip(seeds.positions, seeds.columns, strict=True))


def _parsed(grammar, scores, lengths, inputs=lambda _: None):
    """Run a user's grammar in odds, and with weights that only log space holds."""
    model = gramc.compile(grammar, scores)
    model.randomise(0)
    far = model.with_log_weights({"rules": model.log_weights["rules"] - 800})
    for batch in batches(lengths, copies=1):
        given = inputs(batch.lengths)
        for each in model, far:
            yield each.inside(batch, given)
            yield np.vstack(each.posteriors(batch, given))
            yield each.expected_counts(batch, given).rules
            yield [len(x) for x in each.sample(batch, given, count=2)]
        yield [found.score for found in model.best(batch, given)]


@kind
def linear():
    emit, places = Weights("emit", np.arange(1, 65).reshape(4, 4, 4) / 64), PositionWeights("w")
    scores = Algebra(step=lambda a, rest: emit[a - 2, a, a + 1] * places[a] * rest, end=lambda: 1)
    # A long query is cut into segments, and many states make a dense matrix.
    for states, lengths in (2, (*LENGTHS, 70_000)), (9, LENGTHS):
        heads = [Nonterminal("S", k) for k in range(states)]
        bodies = [*(f.step(BASE, head) for head in heads), f.end()]
        grammar = Grammar(heads[0], dict.fromkeys(heads, bodies))
        yield from _parsed(grammar, scores, lengths, lambda x: {"w": list(map(np.ones, x))})


@kind
def charts():
    yield from _parsed(G6, None, LENGTHS[:-5])


@kind
def walks():
    walker = Walker(np.array([[0.5, 0.5, 0, 0], [0, 0.1, 0.1, 0.1]]), np.array([[0, 1, 0, 1]] * 2))
    for length in LENGTHS:
        yield walker.walk(length, np.random.default_rng(length))


@kind
def samples():
    for model in imported(), built(), gramc.build(consensus=""):
        yield from model.emit(20, seed=1)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("kinds", nargs="*", default=KINDS)
    parser.add_argument("--save", type=Path)
    parser.add_argument("--expect", type=Path)
    options, results = parser.parse_args(), {}
    for name in options.kinds:
        results[name] = list(KINDS[name]())
        if options.expect:
            expected = pickle.loads(options.expect.read_bytes())[name]
            for ours, theirs in zip(results[name], expected, strict=True):
                if isinstance(ours, str):
                    assert ours == theirs, name
                else:  # Sums in float32 round differently in each order.
                    np.testing.assert_allclose(ours, theirs, 1e-5, 1e-3, err_msg=name)
        print(name, len(results[name]), flush=True)
    if options.save:
        options.save.write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    main()
