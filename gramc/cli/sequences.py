"""Commands that run a model on sequences."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

import gramc
from gramc.cli.options import (
    check_paths,
    cpu_option,
    model_argument,
    model_option,
    output_option,
    sequences_argument,
)

if TYPE_CHECKING:
    from gramc.model import ScoreAlgebra


@click.command()
@model_argument
@sequences_argument
@click.option(
    "--algebra",
    type=click.Choice(["cyk", "inside"]),
    default="cyk",
    help="Score the best parse, or the sum of all.",
)
@model_option
@output_option
@cpu_option
def score(
    model_file: str,
    sequence_file: str,
    algebra: ScoreAlgebra,
    name: str | None,
    output: str | None,
    cpu: int | None,
) -> None:
    """Print each sequence's exact score in bits."""
    from gramc.formats.files import writing
    from gramc.tasks.score import write_scores

    check_paths(output, model_file, sequence_file)
    model = gramc.load(model_file, model=name)
    with writing(output) as file:
        write_scores(model.program, sequence_file, algebra, cpu, file)


COMMANDS = (score,)
