"""The build command."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import click

import gramc
from gramc.cli.options import check_paths, cpu_option, model_option, output_option


@click.command()
@click.argument("source", metavar="[SEED.sto|MODEL]", required=False)
@click.option(
    "--consensus", metavar="STRUCTURE", help="Build with default parameters, from no file."
)
@click.option(
    "--semantics",
    type=click.Choice(["trace", "alignment"]),
    help="What one parse stands for.  [default: trace; a model keeps its own]",
)
@click.option(
    "--prototype",
    metavar="affine|g5|g6|infernal",
    help="The grammar to specialise.  [default: affine; infernal for -o X.cm]",
)
@click.option("-n", "new_name", metavar="NAME", help="Name the model.")
@click.option("--hand", is_flag=True, help="Take the consensus columns from the RF line.")
@click.option("--noss", is_flag=True, help="Build a model with no pairs.")
@click.option("--entropy", "--ere", type=float, metavar="BITS", help="Aim for so much in a column.")
@click.option(
    "--refine",
    metavar="[FILE]",
    is_flag=False,
    flag_value=os.devnull,
    help="Improve the alignment and the model by EM, and write that alignment to FILE.",
)
@click.option("--emit-c", metavar="DIR", help="Also write a stand-alone scoring program in C.")
@model_option
@output_option
@cpu_option
def build(
    source: str | None,
    consensus: str | None,
    new_name: str | None,
    refine: str | None,
    emit_c: str | None,
    name: str | None,
    output: str | None,
    cpu: int | None,
    **options: Any,
) -> None:
    """Build a model from each alignment, or model, in a file.

    An output whose name ends in .cm is written in Infernal's format.
    """
    from gramc.building import is_cm_name
    from gramc.formats.output import writing

    if source is None and consensus is None and refine not in (None, os.devnull):
        source, refine = refine, os.devnull  # It was a flag, and the seed followed it.
    check_paths(output, source)
    options["name"] = new_name
    if is_cm_name(output) and options["semantics"] != "trace":
        options["prototype"] = options["prototype"] or "infernal"
    models: Iterable[gramc.Model]
    with ExitStack() as stack:
        if source is None or consensus is not None:
            if refine is not None:
                raise click.UsageError("--refine needs a seed alignment")
            models = [gramc.build(source, consensus=consensus, **options)]
        elif refine is None:
            models = gramc.build_all(source, model=name, **options)
        else:
            check_paths(refine, source)
            if refine != os.devnull and os.path.realpath(refine) == os.path.realpath(output or "-"):
                raise click.UsageError("the model and the refined alignment need different outputs")
            file = stack.enter_context(writing(refine))
            found = gramc.refine(source, model=name, cpu=cpu, **options)
            file.writelines(each.stockholm for each in found)
            models = [each.model for each in found]
        if emit_c is not None:
            models = list(models)
            for number, model in enumerate(models, start=1):
                own = f"{number}-{re.sub(r'[^A-Za-z0-9_-]', '_', model.name)[:100]}"
                model.emit_c(os.path.join(emit_c, own) if len(models) > 1 else emit_c)
        if output is not None or emit_c is None:
            gramc.save(models, output)


COMMANDS = (build,)
