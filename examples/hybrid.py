"""A profile HMM whose parameters a network computes: python -m examples.hybrid RF00005.sto"""

import sys
from pathlib import Path

import torch
from torch import nn

import gramc
import gramc.autograd
from examples import data, profile


class Reparameterised(nn.Module):
    """With no `hidden` units, each probability has a weight of its own under a softmax.

    Otherwise all columns share their moves, and their emissions pass through those few units.
    """

    def __init__(self, columns: int, hidden: int = 0) -> None:
        super().__init__()
        self.columns = columns
        self.moves = nn.Parameter(torch.zeros(1 if hidden else columns + 1, 3, 3))
        self.emissions = nn.Sequential(nn.Embedding(columns, hidden or 4))
        if hidden:
            self.emissions.extend([nn.Tanh(), nn.Linear(hidden, 4)])
        nn.init.normal_(next(self.emissions.parameters()), std=0.1)

    def forward(self) -> dict[str, torch.Tensor]:
        return {
            "move": self.moves.log_softmax(-1).expand(1, self.columns + 1, 3, 3),
            "match": self.emissions(torch.arange(self.columns)).log_softmax(-1)[None],
        }


def train(
    model: gramc.GrammarModel, network: nn.Module, members: list[data.Member], steps: int
) -> gramc.GrammarModel:
    """Maximise the posterior, under a standard normal prior on the network's weights."""
    sequences, labels = data.texts(members), profile.aligned(model, members)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.1, weight_decay=1)
    for _ in range(steps):
        optimiser.zero_grad()
        loss = -gramc.autograd.inside(model, sequences, network(), labels=labels).sum()
        torch.autograd.backward(loss)
        optimiser.step()
    return model.with_log_weights({name: x.detach().numpy() for name, x in network().items()})


def evaluate(family: data.Family, few: int, steps: int = 150) -> dict[str, dict[str, float]]:
    torch.manual_seed(0)
    columns, held_out, figures = len(family.structure), data.texts(family.held_out), {}
    model, members = profile.profile_hmm(columns), family.training[:few]
    for name, hidden in ("softmax", 0), ("network", 2):
        network = Reparameterised(columns, hidden)
        scores = train(model, network, members, steps).inside(held_out)
        figures[name] = {
            "bits a base": data.bits_per_letter(scores, held_out),
            "weights": sum(x.numel() for x in network.parameters()),
        }
    model.fit(data.texts(members), labels=profile.aligned(model, members), pseudocount=1)
    return {"EM": {"bits a base": data.bits_per_letter(model.inside(held_out), held_out)}} | figures


if __name__ == "__main__":
    for few in 5, 10, 30:
        print(f"With {few} sequences")
        data.report(evaluate(data.family(Path(sys.argv[1])), few))
