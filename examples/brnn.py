"""A bidirectional recurrent network that guides G6: python -m examples.brnn RFAM_FOLDER"""

import random
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from torch import nn

import gramc
from benchmarks.train_folding import structures
from examples import data
from gramc.adp import Algebra, Distribution, PositionWeights
from gramc.autograd import inside
from gramc.family.consensus import partners
from gramc.family.folding import CAN, G6

Example = tuple[str, str]  # a sequence and its structure
OPENS, CLOSES, UNPAIRED = range(3)


def folder() -> gramc.GrammarModel:
    single, pair = (
        Distribution("single", np.ones(4)),
        Distribution("pair", np.ones((4, 4)), joint=2),
    )
    says = PositionWeights("says", 3)
    scores = Algebra(
        base=lambda a: single[a] * says[a, UNPAIRED],
        close=lambda a, s, b: pair[a, b] * says[a, OPENS] * says[b, CLOSES] * s,
        split=lambda s, t: s * t,
    )
    return gramc.compile(G6, scores, labels=CAN)


class Network(nn.Module):
    """Gives all of G6's log weights: its tables, and unless `hidden` is 0, each base's own."""

    def __init__(self, model: gramc.GrammarModel, hidden: int) -> None:
        super().__init__()
        tables = {name: nn.Parameter(torch.tensor(x)) for name, x in model.log_weights.items()}
        self.tables, self.hidden = nn.ParameterDict(tables), hidden
        self.letters = nn.Embedding(len(gramc.RNA.letters), 8)
        self.chains = nn.LSTM(8, hidden or 1, batch_first=True, bidirectional=True)
        self.output = nn.Linear(2 * (hidden or 1), 3)

    def forward(self, sequences: list[str]) -> dict[str, torch.Tensor]:
        codes = torch.from_numpy(gramc.RNA.encode(sequences).codes).view(len(sequences), -1).long()
        if not self.hidden:
            return {**self.tables, "says": torch.zeros(*codes.shape, 3)}
        contexts, _ = self.chains(self.letters(codes))
        return {**self.tables, "says": self.output(contexts).log_softmax(-1)}


def batches(examples: list[Example], size: int = 16) -> Iterator[tuple[list[str], list[str]]]:
    """A batch has sequences of one length, so the network needs no padding."""
    for _, alike in groupby(sorted(examples, key=lambda x: len(x[0])), lambda x: len(x[0])):
        sequences, known = map(list, zip(*alike, strict=True))
        for k in range(0, len(sequences), size):
            yield sequences[k : k + size], known[k : k + size]


def train(
    model: gramc.GrammarModel, network: Network, examples: list[Example], epochs: int
) -> None:
    """Maximise the probability of the known structures, given their sequences."""
    optimiser, order = torch.optim.Adam(network.parameters()), list(batches(examples))
    for epoch in range(epochs):
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - epoch / epochs)
        random.Random(epoch).shuffle(order)
        for sequences, known in order:
            given = network(sequences)
            loss = inside(model, sequences, given) - inside(model, sequences, given, labels=known)
            optimiser.zero_grad()
            torch.autograd.backward(loss.sum())
            optimiser.step()


def pairs(structure: str) -> set[tuple[int, int]]:
    return {(i, j) for i, j in enumerate(partners(structure)) if j is not None and i < j}


@torch.no_grad()
def judge(model: gramc.GrammarModel, network: Network, examples: list[Example]) -> dict[str, float]:
    shared, total, scores = 0, 0, []
    for sequences, known in batches(examples):
        given = {name: x.numpy() for name, x in network(sequences).items()}
        inputs = {"says": given.pop("says")}
        own = model.with_log_weights(given)
        scores += list(own.inside(sequences, inputs, labels=known) - own.inside(sequences, inputs))
        for best, structure in zip(own.best(sequences, inputs), known, strict=True):
            shared += len(pairs(best.text) & pairs(structure))
            total += len(pairs(best.text)) + len(pairs(structure))
    bits = data.bits_per_letter(np.array(scores), [x for x, _ in examples])
    return {"bits a base": bits, "F1 of pairs": 2 * shared / total}


def evaluate(
    training: list[Example], held_out: list[Example], epochs: int = 10
) -> dict[str, dict[str, float]]:
    torch.manual_seed(0)
    model, (sequences, known) = folder(), map(list, zip(*training, strict=True))
    silent = {"says": [np.zeros((len(x), 3)) for x in sequences]}
    model.fit(sequences, silent, labels=known, iterations=1, pseudocount=1)
    figures = {"G6 by counting": judge(model, Network(model, 0), held_out)}
    for name, hidden, rounds in ("G6 by gradient", 0, 2), ("with the network", 32, epochs):
        train(model, network := Network(model, hidden), training, rounds)
        figures[name] = judge(model, network, held_out)
    return figures


if __name__ == "__main__":
    training, held_out = (list(structures(Path(sys.argv[1]), x, 150)) for x in (False, True))
    data.report(evaluate(training, held_out))
