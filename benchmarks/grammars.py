"""Users' grammars against hmmlearn and torch: python -m benchmarks.grammars GENOME.fa"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from hmmlearn.hmm import CategoricalHMM

import gramc
import gramc.autograd
from benchmarks.harness import Row, print_machine, print_table
from gramc.adp import BASE, Algebra, Distribution, Grammar, Nonterminal, f
from gramc.alphabet import Batch
from gramc.family.folding import G6
from gramc.formats.fasta import read_fasta

STATES = (4, 8, 16, 32, 64, 200)
_PEER_WORK = 1.5e9  # A prefix of the genome keeps hmmlearn's time to a second or two.


def hmm(start: Any, moves: Any, emissions: Any) -> gramc.GrammarModel:
    """Return the grammar of hmmlearn's CategoricalHMM. Its labels are the states."""
    count = len(moves)
    move = Distribution("move", np.vstack([moves, start]))
    emit = Distribution("emit", emissions)
    states = [Nonterminal("S", i) for i in range(count + 1)]
    rules = {
        state: [f.end(), *(f.step[i, j](BASE, states[j]) for j in range(count))]
        for i, state in enumerate(states)
    }
    scores = Algebra(
        positional=True, end=lambda: 1, step=lambda i, j, a, rest: move[i, j] * emit[j, a] * rest
    )
    labels = Algebra(positional=True, end=lambda: "", step=lambda i, j, a, rest: f"{j} {rest}")
    grammar = Grammar(states[-1], rules)
    return gramc.compile(grammar, scores, gramc.DNA, labels=labels, rule_probabilities=False)


def seconds(function: Callable[[], object], repeats: int) -> float:
    """Return the least processor time of a call."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def hmm_rows(genome: Batch, sizes: list[int]) -> Iterator[Row]:
    for count in sizes:
        random = np.random.default_rng(count)
        peer = CategoricalHMM(count, n_features=4, implementation="scaling")
        peer.startprob_ = random.dirichlet(np.ones(count))
        peer.transmat_ = 0.9 * np.eye(count) + 0.1 * random.dirichlet(np.ones(count), count)
        peer.emissionprob_ = random.dirichlet(np.full(4, 5.0), count)
        model = hmm(peer.startprob_, peer.transmat_, peer.emissionprob_)
        codes = genome.codes[genome.codes < 4][: int(_PEER_WORK / count / (count + 32))]
        batch, column = Batch(codes, np.array([0, len(codes)])), codes[:, None].astype(int)

        pairs: list[tuple[Callable[[], Any], Callable[[], Any]]] = [
            (partial(model.best, batch, cpu=1), partial(peer.decode, column)),
            (partial(model.posteriors, batch, cpu=1), partial(peer.predict_proba, column)),
        ]
        assert np.isclose(pairs[0][0]()[0].score, pairs[0][1]()[0], rtol=1e-9)
        assert np.allclose(pairs[1][0]()[0][::97], pairs[1][1]()[::97], atol=1e-8)
        row: list[object] = [count, f"{len(codes):,}"]
        for ours, theirs in pairs:
            own, other = seconds(ours, 3), seconds(theirs, 2)
            row += [f"{1e9 * x / len(codes):,.1f}" for x in (own, other)] + [f"{other / own:.1f}x"]
        yield tuple(row)


def g6_in_torch(codes: torch.Tensor, logs: dict[str, torch.Tensor]) -> torch.Tensor:
    """Return G6's Inside for a batch, with all spans of one length as one tensor operation.

    As in torch-struct, L is kept by start and S by end, so a split's operands are two slices.
    """
    (batch, length), rules = codes.shape, logs["rules"]
    by_start, by_end = (rules.new_full((batch, length, length), -1e9) for _ in range(2))
    inner = [rules.new_full((batch, length + 1 - d), -1e9) for d in range(2)]  # F, by length
    by_start[:, :, 0] = single = rules[3] + logs["base"][codes]
    by_end[:, :, -1] = rules[1] + single
    for d in range(2, length + 1):
        left, right = by_start[:, : length + 1 - d, : d - 1], by_end[:, d - 1 :, length + 1 - d :]
        split = torch.logsumexp(left + right, dim=2)
        closed = (
            logs["close"][codes[:, : length + 1 - d], codes[:, d - 1 :]] + inner[d - 2][:, 1:-1]
        )
        by_start[:, : length + 1 - d, d - 1] = loop = rules[2] + closed
        by_end[:, d - 1 :, length - d] = torch.logaddexp(rules[0] + split, rules[1] + loop)
        inner.append(torch.logaddexp(rules[4] + closed, rules[5] + split))
    return by_end[:, -1, 0]


def g6_rows(genome: Batch, length: int = 200) -> Iterator[Row]:
    model = gramc.compile(G6)
    model.randomise(0)
    for count in 1, 16:
        codes = genome.codes[genome.codes < 4][: count * length]
        batch = Batch(codes, length * np.arange(count + 1))
        matrix = torch.from_numpy(codes.reshape(count, length)).long()
        logs = {k: torch.tensor(x).float().requires_grad_() for k, x in model.log_weights.items()}

        def gradient(inside: Callable[..., torch.Tensor], logs: Any = logs) -> Any:
            return torch.autograd.grad(inside(logs).sum(), logs["close"])[0]

        theirs = partial(gradient, partial(g6_in_torch, matrix))
        wrapped = partial(gradient, partial(gramc.autograd.inside, model, batch, cpu=1))
        assert torch.allclose(theirs(), wrapped(), rtol=1e-2)
        other = seconds(theirs, 3) / count
        row: list[object] = [count, f"{1e3 * other:.1f}"]
        for ours in partial(model.expected_counts, batch, cpu=1), wrapped:
            own = seconds(ours, 20) / count
            row += [f"{1e3 * own:.2f}", f"{other / own:.0f}x"]
        yield tuple(row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genome", type=Path)
    parser.add_argument("--states", type=int, nargs="*", default=STATES)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    genome = next(read_fasta(arguments.genome, gramc.DNA)).sequences
    print_machine()
    columns = [
        f"{task}, {who}"
        for task in ("Viterbi", "Forward-backward")
        for who in ("gramc (ns a base)", "hmmlearn", "ratio")
    ]
    print_table(["States", "Bases", *columns], hmm_rows(genome, arguments.states))
    print_table(
        ["G6, batch", "torch (ms each)", "expected_counts", "Ratio", "gramc.autograd", "Ratio"],
        g6_rows(genome),
    )


if __name__ == "__main__":
    main()
