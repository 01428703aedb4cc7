"""The plots of docs/sensitivity.md."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.homology.judging import Outcome, interval
from gramc.alphabet import Floats, Integers


def sensitivity(found: Mapping[str, Sequence[Outcome]], path: Path) -> None:
    figure, allowed = Figure(figsize=(4.6, 3.2), layout="constrained"), np.arange(11)
    axes = figure.subplots()
    for name, outcomes in found.items():
        # How many false hits of its family each member has to pass.
        passed = np.concatenate(
            [
                np.where(x.members > -np.inf, (x.false >= x.members[:, None]).sum(axis=1), np.inf)
                for x in outcomes
            ]
        )
        axes.plot(allowed, 100 * (passed <= allowed[:, None]).mean(axis=1), "o-", label=name)
    axes.set(xlabel="False hits allowed for each family", ylabel="Members found (%)")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def comparison(
    outcomes: Mapping[str, Sequence[Outcome]],
    placed: Mapping[str, Integers],
    usual: str,
    path: Path,
) -> None:
    """Show each model's difference from the `usual` one, with its interval."""
    panels: dict[str, dict[str, Floats]] = {
        "More members missed": {
            k: np.array([x.missed for x in own]) for k, own in outcomes.items()
        },
        "More residues misplaced": {k: own[:, 1].astype(float) for k, own in placed.items()},
        "More wrong pairs": {k: own[:, 3].astype(float) for k, own in placed.items()},
    }
    names = [x for x in {**outcomes, **placed} if x != usual]
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, (title, values) in zip(
        figure.subplots(1, 3, sharey=True), panels.items(), strict=True
    ):
        for row, name in enumerate(names):
            if name in values:
                differences = values[name] - values[usual]
                axes.plot(
                    interval(differences), [-row, -row], "C0-", differences.sum(), -row, "C0o"
                )
        axes.axvline(0, color="grey", linewidth=0.8)
        axes.set_yticks(-np.arange(len(names)), names)
        axes.set_xlabel(title)
    figure.suptitle(f"Against {usual}")
    figure.savefig(path, dpi=100)
