"""Commands that run a model on sequences."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

import gramc
from gramc.cli.options import (
    MEANINGS,
    background_option,
    check_paths,
    check_picture,
    cpu_option,
    model_argument,
    model_option,
    output_option,
    sequences_argument,
    svg_option,
)

if TYPE_CHECKING:
    from gramc.family.canonical import Meaning
    from gramc.formats.fasta import Records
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
@click.option("--local", is_flag=True, help="Let parts of the model be skipped.")
@click.option("--trunc", is_flag=True, help="Let either end of the sequence be missing.")
@background_option
@model_option
@output_option
@cpu_option
def score(
    model_file: str,
    sequence_file: str,
    algebra: ScoreAlgebra,
    local: bool,
    trunc: bool,
    background: str | None,
    name: str | None,
    output: str | None,
    cpu: int | None,
) -> None:
    """Print each sequence's exact score in bits."""
    from gramc.formats.output import writing
    from gramc.tasks.score import Scoring

    check_paths(output, model_file, sequence_file, background)
    model = gramc.load(model_file, model=name)
    scoring = Scoring(model.family, model.configured(local, trunc), algebra, background)
    with writing(output) as file:
        scoring.write(sequence_file, cpu, file)


@click.command()
@click.argument("files", metavar="[MODEL] SEQS", nargs=-1)
@click.option("--grammar", type=click.Choice(["g1", "g5", "g6"]), help="Fold without a MODEL.")
@click.option(
    "--semantics", type=MEANINGS, default="structure", help="What to find the likeliest of."
)
@click.option(
    "--budget", default=1.0, metavar="SECONDS", help="The longest search for one sequence."
)
@svg_option
@model_option
@output_option
@cpu_option
def fold(
    files: tuple[str, ...],
    grammar: str | None,
    semantics: Meaning,
    budget: float,
    svg: str | None,
    name: str | None,
    output: str | None,
    cpu: int | None,
) -> None:
    """Print each sequence's most likely structure.

    After the structure come its probability given the sequence, and 'proven' or 'unproven'. For the
    most likely trace or alignment, its score in bits takes the place of the probability.
    """
    from gramc.formats.output import writing
    from gramc.tasks.fold import grammar_folder

    if len(files) != (1 if grammar else 2):
        raise click.UsageError("give either MODEL and SEQS, or --grammar and SEQS")
    if grammar and (semantics != "structure" or name):
        raise click.UsageError("a plain grammar has no model, traces or alignments")
    check_paths([output, svg], *files)
    check_picture(svg, output)
    model = None if grammar else gramc.load(files[0], model=name)
    folder = model.folder(semantics) if model else grammar_folder(grammar)
    blocks: Iterable[Records] = folder.read(files[-1])
    if svg:
        from gramc.tasks.draw import within_limit

        blocks = within_limit(blocks, len(model.consensus) if model else 0)
    with writing(output) as file:
        folds = folder.writing(blocks, budget, cpu, file)
        if not svg:
            deque(folds, maxlen=0)
            return
        from gramc.tasks.draw_folds import draw_on_consensus, draw_plain

        with writing(svg) as picture:
            named = list(folds)
            drawn = (
                draw_on_consensus(model.family, model.folder, named, cpu)
                if model
                else draw_plain(named)
            )
            picture.write(drawn.svg)


COMMANDS = (score, fold)
