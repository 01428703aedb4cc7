"""Scanning kernels, against the exact scores of every stretch of a window."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from generators import damaged, random_sequence, with_degenerate_codes
from hypothesis import given
from hypothesis import strategies as st

import gramc
from gramc.alphabet import RNA
from gramc.compiler.gauge import gauge
from gramc.compiler.lengths import Lengths
from gramc.compiler.program import Program
from gramc.compiler.scanner import Bias, Scanner
from gramc.compiler.semirings import CYK, INSIDE, LOG_SUM, ODDS_32, ODDS_64
from gramc.compiler.windows import Text, Windows
from gramc.family.configure import configure
from gramc.tasks.plans import Plans
from gramc.tasks.search.rivals import free_parts, winners

ROOT = Path(__file__).parent.parent
LONGEST = 60


@cache
def model_of(name):
    if name == "imported":
        return gramc.load(ROOT / "tests/data/hairpins.cm")
    return gramc.build(ROOT / "examples/junction.sto", semantics=name)


@cache
def window_of(name):
    rng, (one, other) = np.random.default_rng(1), model_of(name).emit(2, seed=2)
    parts = one[5:], random_sequence(rng, 9), with_degenerate_codes(rng, damaged(rng, other))
    return "".join(parts) + one[:-4]


@cache
def stretches(name, semirings, *setting):
    """Return the start, end and exact bits of every stretch."""
    text = window_of(name)
    configured = configure(model_of(name).family, *setting, searching=name != "imported")
    places = [(i, j) for j in range(len(text) + 1) for i in range(max(j - LONGEST, 0), j)]
    program = Program(configured.weighted, hints=replace(configured.hints, labels=None))
    bits = program.score(RNA.encode([text[i:j] for i, j in places]), semirings, wide=False)
    return *np.array(places).T, bits


def scanned(name, semirings, setting, instructions=None, threshold=-30.0, **options):
    """Scan the window where it has neighbours, which must not matter."""
    codes = RNA.encode(["GGGNNGG", window_of(name), "CCRCC"])
    text = Text(codes.codes, np.zeros(1, np.int32))
    scanner = Scanner(Plans.of(model_of(name).family).scan(*setting), instructions)
    windows = Windows(codes.offsets[:-1], codes.offsets[1:])
    spans = scanner.spans(semirings, text, windows, np.full(3, threshold), LONGEST, **options)
    spans = spans[spans["window"] == 1]
    return sorted((a - 7, b - 7, bits) for _, a, b, bits, _ in spans.tolist())


def assert_greedy(found, starts, ends, bits, threshold=-30.0):
    """Each hit is as good as any stretch that the better hits leave, and none is left over."""
    assert found
    free = bits >= threshold
    for start, end, own in sorted(found, key=lambda hit: -hit[2]):
        assert bits[free & (starts == start) & (ends == end)] == pytest.approx([own], abs=2e-3)
        assert own >= bits[free].max() - 2e-3
        free &= (ends <= start) | (starts >= end)
    assert not free.any()


@pytest.mark.parametrize("semirings", [CYK, (ODDS_32,)], ids=["cyk", "inside"])
def test_every_instruction_set_scans_alike(instructions, semirings):
    exact = stretches("trace", semirings if semirings == CYK else INSIDE, False, False)
    assert_greedy(scanned("trace", semirings, (False,), instructions), *exact)


@pytest.mark.parametrize("name", ["imported", "trace", "alignment"])
@pytest.mark.parametrize("local", [False, True])
def test_best_parses(name, local):
    assert_greedy(scanned(name, CYK, (local,)), *stretches(name, CYK, local, False))


@pytest.mark.parametrize("name", ["imported", "trace"])
def test_sums_over_parses(name):
    for semiring in ODDS_32, ODDS_64, LOG_SUM:
        assert_greedy(scanned(name, (semiring,), (False,)), *stretches(name, INSIDE, False, False))
    # A local hit has one entry, so it lies between its best parse and the sum over all entries.
    starts, ends, least = stretches(name, CYK, True, False)
    most = stretches(name, INSIDE, True, False)[2]
    for start, end, bits in scanned(name, INSIDE, (True,)):
        (k,) = np.flatnonzero((starts == start) & (ends == end))
        assert least[k] - 1e-3 <= bits <= most[k] + 1e-3


@pytest.mark.parametrize("name", ["imported", "trace"])
@pytest.mark.parametrize(("only", "holds"), [("5'", (1, 0)), ("3'", (0, 1)), (None, (0, 0))])
def test_truncated_parses(name, only, holds):
    starts, ends, bits = stretches(name, CYK, True, True, only)
    held = ((starts == 0) | (not holds[0])) & ((ends == ends.max()) | (not holds[1]))
    found = scanned(name, CYK, (True, True, only), holds=holds)
    assert_greedy(found, starts[held], ends[held], bits[held])


def test_spans_compete_after_their_correction():
    starts, ends, bits = stretches("imported", CYK, True, False)
    shares, background = RNA.shares[RNA.encode([window_of("imported")]).codes], np.full(4, 0.25)
    counts = np.array([shares[i:j].sum(axis=0) for i, j in zip(starts, ends, strict=True)])
    skew = counts * np.log2(counts.clip(1e-9) / counts.sum(axis=1, keepdims=True) / background)
    corrected = bits - np.log2(1 + 0.25 * np.exp2(skew.sum(axis=1)))
    found = scanned("imported", CYK, (True,), bias=Bias(0.25, RNA.shares, background))
    assert_greedy(found, starts, ends, corrected)


@pytest.mark.parametrize("name", ["imported", "trace"])
def test_bands_around_a_parse_keep_its_score(name):
    model, rng = model_of(name), np.random.default_rng(8)
    members = [damaged(rng, x) for x in model.emit(12, seed=3)]
    options = {"local": False, "trunc": False, "method": "cyk", "banded": False}
    alignment, exact = model.align(members, **options), model.score(members)
    scanner = Scanner(Plans.of(model.family).scan(False))
    for member, row, bits in zip(members, alignment.rows, exact, strict=True):
        before = np.cumsum([0, *map(str.isalpha, row)]) + 40
        columns = np.flatnonzero([x.isupper() or x == "-" for x in row])
        bands = np.stack([before[np.append(0, columns + 1)], before[np.append(columns, -1)]], 1)
        codes = RNA.encode([2 * (random_sequence(rng, 40) + member)]).codes
        window = Text(codes, np.zeros(1, np.int32)), Windows(*np.array([[0], [len(codes)]]))
        own = bands[None].astype(np.int32)
        spans = scanner.spans(CYK, *window, np.array([bits - 0.01]), 200, bands=own)
        assert len(spans) == 1  # The second copy lies outside the bands.
        text = RNA.decode(codes[spans["start"][0] : spans["end"][0]])
        assert bits - 1e-3 <= spans["bits"][0] <= model.score(text)[0] + 1e-3


def test_overflow_moves_on_to_a_wider_type():
    row = random_sequence(np.random.default_rng(9), 700)
    model = gramc.build(consensus="*" * len(row), rows=[row] * 200, entropy=1.8)
    text = Text(RNA.encode([row]).codes, np.zeros(1, np.int32))
    scanner, whole = Scanner(Plans.of(model.family).scan(False)), Windows(*np.array([[0], [700]]))
    (span,) = scanner.spans(INSIDE, text, whole, np.zeros(1), 800)
    assert span["bits"] > 1100
    assert span["bits"] == pytest.approx(model.score(row, algebra="inside")[0], abs=2e-3)


@pytest.mark.parametrize("name", ["imported", "trace"])
def test_limits_leave_out_no_more_than_their_share(name):
    weighted = model_of(name).family.weighted
    program = Program(replace(weighted, emissions=[None] * len(weighted.emissions)))
    chances = np.exp2(program.score(RNA.encode(["A" * n for n in range(600)]), INSIDE[1:]))
    flow = program.lowered.flow
    lengths = Lengths(flow, gauge(flow, program.lowered.weighted, bounded=False))
    for share in 1e-2, 1e-5, 1e-9:
        shortest, longest = lengths.limits(share, 10_000)[flow.circuit.root.child]
        assert chances[:shortest].sum() <= share
        assert share * 1e-4 < chances[longest + 1 :].sum() <= share


SPANS = st.lists(st.tuples(st.integers(0, 60), st.integers(1, 25)), min_size=1, max_size=12)


def windows_of(spans):
    starts, lengths = np.array(spans).T
    return Windows(starts, starts + lengths)


def covered(windows):
    return [set(range(a, b)) for a, b in zip(*windows, strict=True)]


@given(SPANS, st.integers(1, 9), st.integers(1, 9))
def test_windows_merge_and_cut(spans, step, overlap):
    windows = windows_of(spans)
    merged, pieces = covered(windows.merged()), covered(windows.cut(step, overlap))
    assert sum(map(len, merged)) == len(set().union(*covered(windows)))
    assert max(map(len, pieces)) <= step + overlap
    for own in covered(windows):
        assert any(own <= x for x in merged)
        assert any(own <= x for x in covered(windows.take(windows.outermost())))
        assert all(any(own & set(range(k, k + overlap)) <= x for x in pieces) for k in own)


@given(SPANS, SPANS, st.randoms())
def test_winners_and_what_they_leave(spans, others, random):
    windows, bits = windows_of(spans), np.array([random.random() + k / 1e6 for k in range(12)])
    taken, expected = set(), np.zeros(len(spans), bool)
    for k in np.argsort(-bits[: len(spans)]):
        expected[k] = taken.isdisjoint(own := covered(windows)[k])
        taken |= own if expected[k] else set()
    assert winners(windows, bits[: len(spans)]).tolist() == expected.tolist()
    parts, owners = free_parts(windows_of(others), windows.take(expected))
    for k, own in enumerate(covered(windows_of(others))):
        assert set().union(*covered(parts.take(owners == k))) == own - taken
