"""Hidden Markov models as grammars, against hmmlearn."""

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

import gramc
from gramc.adp import BASE, Algebra, Distribution, Grammar, Nonterminal, f, nonterminals
from gramc.alphabet import Batch
from gramc.compiler.semirings import LOG_SUM

a = BASE


def both(states, alphabet, stickiness, sparse=False):
    rng, size = np.random.default_rng(states), len(alphabet.residues)
    peer = CategoricalHMM(states, n_features=size, init_params="", n_iter=3, tol=0)
    allowed = (
        np.eye(states) + np.roll(np.eye(states), 1, 1) if sparse else np.ones((states, states))
    )
    moves = allowed * rng.random((states, states)) + stickiness * np.eye(states)
    peer.startprob_ = rng.dirichlet(np.ones(states))
    peer.transmat_ = moves / moves.sum(axis=1, keepdims=True)
    peer.emissionprob_ = rng.dirichlet(np.full(size, 20.0), states)

    move = Distribution("move", [*peer.transmat_, peer.startprob_])
    emit = Distribution("emit", peer.emissionprob_)
    heads = [Nonterminal("S", i) for i in range(states + 1)]
    rules = {
        heads[i]: [f.end(), *(f.step[i, j](a, heads[j]) for j in np.flatnonzero(onward))]
        for i, onward in enumerate([*allowed, np.ones(states)])
    }
    scores = Algebra(
        positional=True, end=lambda: 1, step=lambda i, j, a, rest: move[i, j] * emit[j, a] * rest
    )
    labels = Algebra(positional=True, end=lambda: "", step=lambda i, j, a, rest: f"{j}" + rest)
    grammar = Grammar(heads[-1], rules)
    return gramc.compile(grammar, scores, alphabet, labels=labels, rule_probabilities=False), peer


# The long sequences have many segments. In the stickiest model, paths are slow to merge.
@pytest.mark.parametrize(
    ("states", "alphabet", "stickiness", "sparse", "length"),
    [
        (2, gramc.DNA, 1e7, False, 400_000),
        (4, gramc.DNA, 100, False, 140_000),
        (12, gramc.Alphabet("coin", "HT"), 30, True, 90_000),
        (20, gramc.PROTEIN, 0, False, 45_000),
        (210, gramc.DNA, 10, False, 40),
    ],
)
def test_hmms_equal_hmmlearn(states, alphabet, stickiness, sparse, length):
    model, peer = both(states, alphabet, stickiness, sparse)
    peer.implementation = "scaling"
    codes = np.random.default_rng(0).integers(len(alphabet.residues), size=length + 9)
    batch, column = Batch(codes.astype(np.uint8), np.array([0, 9, length + 9])), codes[:, None]
    state_of = np.array(list(map(int, model.label_names)))

    score, posteriors = peer.score_samples(column, batch.lengths)
    assert model.inside(batch).sum() == pytest.approx(score, rel=1e-11)
    np.testing.assert_allclose(
        np.vstack(model.posteriors(batch)), posteriors[:, state_of], atol=1e-9
    )

    # Paths can tie, so ours need only score as hmmlearn's does.
    best = model.best(batch)[1]
    path, (expected, _) = state_of[best.labels], peer.decode(column[9:])
    factors = peer.startprob_[path[0]], peer.transmat_[path[:-1], path[1:]]
    own = sum(np.log(x).sum() for x in (*factors, peer.emissionprob_[path, codes[9:]]))
    assert (best.score, own) == pytest.approx((expected, expected), rel=1e-11)
    steps = np.array([x.body.columns or (0, -1) for x in model.grammar.numbered])[best.rules]
    assert steps[:-1].T.tolist() == [[states, *path[:-1]], path.tolist()]

    model.fit(batch, iterations=3, tolerance=0)
    peer.fit(column, batch.lengths)
    np.testing.assert_allclose(model.weights("emit"), peer.emissionprob_, atol=1e-9)
    np.testing.assert_allclose(model.weights("move")[:-1], peer.transmat_, atol=1e-9)
    assert LOG_SUM not in model._parsers[False].drivers


def test_the_checker_finds_the_path_labelling_problem():
    exon, first, second = nonterminals("exon", "first", "second")
    labels = Algebra(end=lambda: "", exon=lambda a, x: "E" + x, intron=lambda a, x: "I" + x)
    exons = [f.end(), f.exon(a, exon), f.intron(a, first)]
    in_series = {
        exon: exons,
        first: [f.intron(a, first), f.intron(a, second)],
        second: [f.intron(a, second), f.exon(a, exon)],
    }
    report = gramc.compile(Grammar(exon, in_series), None, gramc.DNA, labels=labels).check()
    assert report.verdict == "ambiguous"
    assert "III" in report.witness.meaning

    one_each = {exon: exons, first: [f.intron(a, first), f.exon(a, exon)]}
    model = gramc.compile(Grammar(exon, one_each), None, gramc.DNA, labels=labels)
    assert model.check().verdict == "unambiguous"
    assert gramc.compile(model.grammar).check().verdict == "ambiguous"
