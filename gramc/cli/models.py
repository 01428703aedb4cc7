"""Commands that need only a model: show, count, check and emit."""

from __future__ import annotations

import json
import sys
from typing import TYPE_CHECKING, Any

import click

import gramc
from gramc.cli.options import (
    MEANINGS,
    check_paths,
    cpu_option,
    model_argument,
    model_option,
    output_option,
)

if TYPE_CHECKING:
    from gramc.family.canonical import Meaning
    from gramc.model import Countable


@click.command()
@model_argument
@click.option("--cfg", is_flag=True, help="Print the context-free grammar (genCFG).")
@click.option("--tree", is_flag=True, help="Print the tree grammar (genCM).")
@click.option("--svg", is_flag=True, help="Print one picture of the consensus structures.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON, a line a model.")
@model_option
@output_option
def show(
    model_file: str,
    cfg: bool,
    tree: bool,
    svg: bool,
    as_json: bool,
    name: str | None,
    output: str | None,
) -> None:
    """Describe each model in a file."""
    from gramc.formats.output import writing

    if cfg + tree + svg + as_json > 1:
        raise click.UsageError("choose one of --cfg, --tree, --svg and --json")
    check_paths(output, model_file)
    with writing(output) as file:
        if svg:
            from gramc.model import draw_all

            file.write(draw_all(model_file, model=name).svg)
            return
        for number, model in enumerate(gramc.load_all(model_file, model=name)):
            if as_json:
                print(json.dumps(model.summary()), file=file)
            else:
                text = model.cfg() if cfg else model.tree() if tree else _summary(model.summary())
                file.write("\n" * (number > 0) + text)


def _summary(facts: dict[str, Any]) -> str:
    facts["cutoffs"] = ", ".join(f"{tag} {bits:g}" for tag, bits in facts["cutoffs"].items())
    facts["calibration"] = ", ".join(facts["calibration"])
    return "".join(f"{key:<13}{value}\n" for key, value in facts.items() if value != "")


@click.command()
@model_argument
@click.option("--length", type=click.IntRange(min=0), required=True, help="The query's length.")
@click.option(
    "--of",
    type=click.Choice(["parses", "alignments", "traces", "structures"]),
    default="parses",
    help="The model's own derivations, or the whole space of its consensus.",
)
@model_option
@output_option
@cpu_option
def count(
    model_file: str,
    length: int,
    of: Countable,
    name: str | None,
    output: str | None,
    cpu: int | None,
) -> None:
    """Print the exact size of the search space for one query."""
    from gramc.formats.output import writing

    check_paths(output, model_file)
    sys.set_int_max_str_digits(0)
    with writing(output) as file:
        print(gramc.load(model_file, model=name).count(length, of=of, cpu=cpu), file=file)


@click.command()
@model_argument
@click.option("-N", "number", type=click.IntRange(min=0), default=10, help="Sequences per model.")
@click.option("--seed", type=click.IntRange(min=0), help="Make the draws repeatable.")
@model_option
@output_option
@cpu_option
def emit(
    model_file: str,
    number: int,
    seed: int | None,
    name: str | None,
    output: str | None,
    cpu: int | None,
) -> None:
    """Draw sequences from each model, as FASTA."""
    from gramc.formats.fasta import fasta_text
    from gramc.formats.output import writing

    check_paths(output, model_file)
    with writing(output) as file:
        for model in gramc.load_all(model_file, model=name):
            stem = "_".join(model.name.split())
            for k, sequence in enumerate(model.emitting(number, seed=seed), start=1):
                file.write(fasta_text(f"{stem}-sample{k}", sequence))


@click.command()
@model_argument
@click.option("--semantics", type=MEANINGS, help="What a parse means.  [default: the model's own]")
@model_option
@output_option
@cpu_option
def check(
    model_file: str,
    semantics: Meaning | None,
    name: str | None,
    output: str | None,
    cpu: int | None,
) -> None:
    """Prove or refute that each model's parses all differ in meaning."""
    from gramc.formats.output import writing

    check_paths(output, model_file)
    with writing(output) as file:
        for model in gramc.load_all(model_file, model=name):
            file.write(model.check(semantics).text())


COMMANDS = (show, count, check, emit)
