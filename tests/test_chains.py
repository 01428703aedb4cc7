"""The filters' kernels, against the reference evaluator and against plain loops."""

import numpy as np
import pytest
from generators import random_sequence

from gramc.adp import Call, Grammar, Nonterminal, WeightedGrammar, evaluate
from gramc.adp.weighted import log_total
from gramc.alphabet import RNA
from gramc.compiler.chain_schedule import chain_of
from gramc.compiler.chains import SEED_TILE, find_seeds
from gramc.compiler.program import Program
from gramc.compiler.semirings import INSIDE, MAX_PLUS, ODDS_32, ODDS_64, SATURATING
from gramc.compiler.windows import Text, Windows
from gramc.family import filters
from gramc.formats.hmmer import Profile


@pytest.fixture
def chosen(instructions, monkeypatch):
    monkeypatch.setenv("GRAMC_ISA", instructions)


def laid_out(sequences):
    batch = RNA.encode(sequences)
    return Text(batch.codes, np.zeros(1, np.int32)), Windows(batch.offsets[:-1], batch.offsets[1:])


def random_profile(rng, columns):
    moves = np.hstack([rng.dirichlet(x, columns + 1) for x in ([8, 1, 1], [2, 1], [2, 1])])
    return Profile(rng.dirichlet([0.5] * 4, columns), moves, "", 2 * columns, {})


def unrolled(link, weights, emissions):
    """Write a chain out as an ordinary grammar."""

    def placed(term, column):
        if isinstance(term, Call):
            return term._replace(arguments=tuple(placed(x, column) for x in term.arguments))
        return term.at(column + (term.subscript or 0)) if isinstance(term, Nonterminal) else term

    columns, start = len(weights), Nonterminal("Start")
    rules = {start: [link.axiom.at(k) for k in range(columns)]}
    for k in range(columns + 1):
        for head, bodies in link.rules.items():
            if head.subscript is None:
                rules[head.at(k)] = [placed(x, k) for x in bodies if k < columns]
    tables = [
        emissions[rule][k] if rule in emissions else None for k, rule in np.ndindex(weights.shape)
    ]
    bits = np.append(np.zeros(columns), weights)
    return WeightedGrammar(Grammar(start, rules), bits, [None] * columns + tables)


@pytest.mark.parametrize("semiring", [MAX_PLUS, ODDS_32, ODDS_64], ids=["max", "32", "64"])
def test_chains_equal_the_reference(chosen, semiring):
    rng = np.random.default_rng(3)
    for columns in 1, 3, 7:
        weights = rng.normal(-1.5, 1, (columns, len(filters.GAPPED.numbered)))
        emissions = {1: rng.normal(0, 1.5, (columns, 4))}
        weighted = unrolled(filters.GAPPED, weights, emissions)
        algebra = weighted.algebra() if semiring == MAX_PLUS else weighted.algebra(log_total)
        add = np.maximum.reduce if semiring == MAX_PLUS else np.logaddexp2.reduce
        queries = [random_sequence(rng, n) for n in (1, 2, 6)] + ["ACNGU"]
        chain = chain_of(filters.GAPPED, weights, emissions)
        found = chain.spreads(semiring, *laid_out(queries * 6))[-len(queries) :]
        for query, (bits, peak, _) in zip(queries, found.tolist(), strict=True):
            by_start = [
                add(
                    [
                        x
                        for j in range(i, len(query))
                        for x in parses(weighted, algebra, query[i : j + 1])
                    ]
                )
                for i in range(len(query))
            ]
            assert bits == pytest.approx(np.logaddexp2.reduce(by_start), abs=1e-4)
            assert by_start[peak] == pytest.approx(max(by_start), abs=1e-4)


def parses(weighted, algebra, query):
    return [-np.inf, *evaluate(weighted.grammar, algebra, query)]


@pytest.mark.parametrize("paths_of", [filters.local_paths, filters.whole_paths])
def test_all_forms_of_a_profile_weigh_the_same(paths_of):
    rng = np.random.default_rng(4)
    for columns in 1, 2, 10, 41:
        paths = paths_of(random_profile(rng, columns))
        queries = [random_sequence(rng, n) for n in rng.integers(1, 300, 20)]
        text, windows = laid_out(queries)
        weighted, _ = filters.flanked(paths, 1.0)
        expected = Program(weighted).score(RNA.encode(queries), INSIDE[1:])
        for chain, options in (
            (paths.chain(), {}),
            (paths.chain(), {"tile": 32}),
            (paths.reversed().chain(), {"backwards": True}),
        ):
            found = chain.spreads(ODDS_64, text, windows, **options)["bits"]
            assert found == pytest.approx(expected, abs=1e-6)


def test_whole_paths_are_a_distribution():
    """With background emissions, each start's paths total what does not insert or delete all."""
    profile = random_profile(np.random.default_rng(5), 30)
    profile.match[:], profile.moves[0, :3] = 0.25, [0.9, 0, 0.1]
    chain, (text, windows) = filters.whole_paths(profile).chain(), laid_out(["A" * 900, "A" * 901])
    shorter, longer = np.exp2(chain.spreads(ODDS_64, text, windows)["bits"])
    assert longer - shorter == pytest.approx(1, abs=1e-6)


def test_a_total_beyond_the_range_is_infinite():
    profile = random_profile(np.random.default_rng(6), 300)
    consensus = RNA.decode(profile.match.argmax(axis=1).astype(np.uint8))
    chain, laid = filters.local_paths(profile).chain(), laid_out([consensus, "ACGU"])
    assert np.isinf(chain.spreads(ODDS_32, *laid)["bits"]).tolist() == [True, False]
    assert 128 < chain.spreads(ODDS_64, *laid)["bits"][0] < np.inf


def test_seeds_are_the_diagonals_that_reach_the_floor(chosen):
    rng = np.random.default_rng(7)
    profiles = [random_profile(rng, columns) for columns in (5, 12, 40)]
    queries = [random_sequence(rng, n, 0.02) for n in [1, 31, 32, *rng.integers(2, 200, 70)]]
    queries.append(RNA.decode(profiles[-1].match.argmax(axis=1).astype(np.uint8)))  # It saturates.
    text, windows = laid_out(queries)
    found = find_seeds([(filters.ungapped(x), 6.0) for x in profiles], text, windows)
    for profile, seeds in zip(profiles, found, strict=True):
        bits = np.log2(4 * profile.match)
        table = SATURATING.values(np.column_stack([bits, bits.mean(axis=1)])).astype(int)
        expected = set()
        for start, end in zip(*windows, strict=True):
            best = np.zeros(len(table) + 1, int)
            for at in range(end - 1, start - 1, -1):
                best[:-1] = (best[1:] + table[:, min(text.codes[at], 4)]).clip(0, 255)
                tile = max(end - ((end - at) // SEED_TILE + 1) * SEED_TILE + 1, start)
                columns = np.flatnonzero(best >= 6 * SATURATING.units)
                expected.update((tile, k - k % seeds.width) for k in columns)
        assert expected
        assert set(zip(seeds.positions, seeds.columns, strict=True)) == expected


def test_stretches_of_a_profiles_composition(chosen):
    rng = np.random.default_rng(8)
    profile = random_profile(rng, 24)
    profile.match[:], profile.moves[:] = [0.4, 0.1, 0.1, 0.4], [1, 0, 0, 1, 0, 1, 0]
    queries = ["A", "AU" * 100, *(random_sequence(rng, n) for n in (2, 33, 150))]
    text, windows = laid_out(queries)
    found = filters.composed(profile, 100).spreads(ODDS_64, text, windows, tile=32)["bits"]
    for start, end, bits in zip(*windows, found, strict=True):
        inside, between, total = 0, 0, 0
        for odds in 4 * profile.match[0, text.codes[start:end]]:
            inside, between = (0.75 * inside + 0.01 * (1 + between)) * odds, between + inside / 4
            total += inside / 4
        assert bits == pytest.approx(np.log2(total))
