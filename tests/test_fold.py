"""k-best parses, samples and folds, against exhaustive enumeration."""

import io
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from generators import random_consensus, random_grammar, random_sequence, random_weights
from peer import cmemit

import gramc
from gramc.adp import COUNT, evaluate, identity, log_total, replay
from gramc.alphabet import RNA
from gramc.compiler.derivations import Deriver, Request
from gramc.compiler.program import Program
from gramc.family import folding
from gramc.family.canonical import CAN_TRACE, CANONICAL

HAIRPINS = Path(__file__).parent / "data" / "hairpins.cm"


def small_cases(seeds):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        weighted, query = random_weights(rng, random_grammar(rng)), random_sequence(rng, 4)
        if 1 < sum(evaluate(weighted.grammar, COUNT, query)) < 3000:
            scores = np.array(evaluate(weighted.grammar, weighted.algebra(identity), query), float)
            if len(scores := np.sort(scores[scores > -np.inf])[::-1]) > 1:
                yield weighted, query, scores


def test_k_best_equals_enumeration():
    cases = list(small_cases(range(40)))
    assert len(cases) > 10
    for weighted, query, scores in cases:
        _, (found,) = Deriver(Program(weighted)).rules(RNA.encode([query]), Request(200))
        assert len({rules.tobytes() for rules in found}) == len(found)
        bits = [replay(weighted.grammar, weighted.algebra(), query, rules) for rules in found]
        np.testing.assert_allclose(bits, scores[:200], atol=1e-4)


def test_samples_follow_their_probabilities():
    draws = 20_000
    for weighted, query, scores in small_cases(range(25)):
        _, (found,) = Deriver(Program(weighted)).rules(RNA.encode([query]), Request(draws, 1))
        for rules, seen in Counter(map(tuple, map(np.ndarray.tolist, found))).most_common(5):
            bits = replay(weighted.grammar, weighted.algebra(), query, rules)
            expected = draws * 2**bits / np.exp2(scores).sum()
            assert abs(seen - expected) < 5 * np.sqrt(expected) + 3


def test_parses_of_a_family_model(examples):
    model = gramc.build(examples / "junction.sto")
    sequences = model.emit(5, seed=1)
    ranked = model.best_parses(sequences, 30)
    np.testing.assert_allclose([x[0].bits for x in ranked], model.score(sequences), atol=1e-3)
    for parses, best in zip(ranked, model.parse(sequences), strict=True):
        assert best.bits == pytest.approx(parses[0].bits, abs=1e-4)
        assert (np.diff([parse.bits for parse in parses]) < 1e-4).all()
        assert len({parse.trace for parse in parses}) == 30

    def drawn(seed, cpu):
        return [[x.trace for x in each] for each in model.sample(sequences, 50, seed=seed, cpu=cpu)]

    assert drawn(1, 1) == drawn(1, 3) != drawn(2, 1)


def test_samples_from_beyond_the_range_of_float64():
    model = gramc.build(consensus="<*>", prototype="g5")
    ((first, second),) = model.sample(["A" * 1000], 2, seed=1)
    assert model.score(["A" * 1000], algebra="inside") < -1100
    assert len(first.structure) == 1000
    assert first.trace != second.trace


def compensated(weighted, canonical, query):
    """Return the probability of each meaning, by the paper's CAN * PROB_acc."""
    classes = dict(evaluate(weighted.grammar, canonical * weighted.algebra(log_total), query))
    total = log_total(list(classes.values()))[0]
    return {meaning: 2 ** (bits - total) for meaning, bits in classes.items()}


def matched_columns(alignment):
    columns, column = [], 0
    for letter in alignment:
        column += letter != "I"
        columns += [0] if letter == "I" else [column] * (letter in "MPKLR")
    return columns


def diffuse_model(rng, semantics):
    family = gramc.build(consensus=random_consensus(rng, 5), semantics=semantics).family
    return gramc.Model(replace(family, weighted=random_weights(rng, family.weighted.grammar, 0)))


@pytest.mark.parametrize("semantics", ["structure", "trace", "alignment"])
def test_fold_equals_exhaustive_compensation(semantics):
    rng, improved = np.random.default_rng(0), 0
    models = [diffuse_model(rng, each) for each in ["alignment"] * 5 + ["trace"] * 3]
    for model in [*models, gramc.load(HAIRPINS)]:
        lengths = (0, 1, 3, 4) if len(model.consensus) > 9 else (0, 3, 4, 5, 5, 6)
        queries = [random_sequence(rng, n, 0.1) for n in lengths]
        folds = model.fold(queries, semantics=semantics, budget=60)
        for query, fold in zip(queries, folds, strict=True):
            classes = compensated(model.family.weighted, CANONICAL[semantics], query)
            assert fold.proven
            assert fold.probability == pytest.approx(max(classes.values()), rel=1e-3)
            if semantics == "structure":
                own = [classes[fold.structure]]
            else:
                own = [p for x, p in classes.items() if matched_columns(x) == fold.columns.tolist()]
                assert fold.structure.count("(") == fold.structure.count(")")
            assert max(own) == pytest.approx(fold.probability, rel=1e-3)
            improved += not fold.of_best_parse
    assert (improved > 0) == (semantics != "alignment")


@pytest.mark.parametrize("name", folding.GRAMMARS)
def test_plain_grammars_fold_as_compensation_does(name):
    rng = np.random.default_rng(1)
    queries = ["GGAAACC", "GCGAAGC", *(random_sequence(rng, n) for n in (1, 4, 6, 7))]
    for query, fold in zip(queries, gramc.fold(queries, grammar=name, budget=60), strict=True):
        classes = compensated(folding.folding_grammar(name), folding.CAN, query)
        assert fold.proven
        assert classes[fold.structure] == pytest.approx(max(classes.values()), rel=1e-3)
        assert classes[fold.structure] == pytest.approx(fold.probability, rel=1e-3)


def test_g6_folds_a_long_sequence_of_hairpins():
    (fold, empty) = gramc.fold(["GGCGCGAAAAACGCGCCAAAA" * 1 + "A" * 900 + "CCGGUCGAAAGACCGG", ""])
    assert fold.structure.startswith("((((((.....))))))....")
    assert fold.structure.endswith("((((((....))))))")
    assert 0 < fold.probability < 1
    assert empty is None


def test_without_time_a_doubtful_fold_is_unproven():
    model = gramc.build(consensus="<<<<<****>>>>>")
    doubtful, clear = model.fold(["A" * 24, "GCGCGAAAACGCGC"], budget=0)
    assert (doubtful.proven, clear.proven) == (False, True)
    (searched,) = model.fold(["A" * 24], budget=60)
    assert searched.proven
    assert doubtful.probability <= searched.probability < 0.5


def test_fold_does_not_trust_a_models_claim_to_be_unambiguous():
    text = HAIRPINS.read_text()
    model = gramc.load(io.StringIO(text.replace("      *   0.000", " -1.000  -1.000")))
    assert model.check().verdict == "ambiguous"
    (fold,) = model.fold(["GGAC"], semantics="alignment", budget=60)
    classes = compensated(model.family.weighted, CANONICAL["alignment"], "GGAC")
    assert fold.probability == pytest.approx(max(classes.values()), rel=1e-3)


def test_the_trace_of_a_fold_is_a_parses_trace(rfam, infernal):
    path = rfam / "paper" / "models" / "RF00163.cm"
    model, sequences = gramc.load(path), cmemit(path, 20)
    folds = model.fold(sequences, semantics="trace", budget=60)
    for fold, parse in zip(folds, model.parse(sequences), strict=True):
        assert fold.proven
        assert fold.bits > parse.bits - 1e-3
        same = matched_columns(parse.evaluate(CAN_TRACE)) == fold.columns.tolist()
        assert same == fold.of_best_parse
        assert not same or fold.structure == parse.structure
