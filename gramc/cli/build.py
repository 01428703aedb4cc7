"""The build command."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

import gramc
from gramc.cli.options import (
    check_paths,
    cpu_option,
    model_option,
    output_option,
)

if TYPE_CHECKING:
    from gramc.formats.family import Semantics


@click.command()
@click.argument("source", metavar="[SEED.sto|MODEL.cm]", required=False)
@click.option(
    "--consensus", metavar="STRUCTURE", help="Build with default parameters, from no file."
)
@click.option(
    "--semantics",
    type=click.Choice(["trace", "alignment"]),
    help="What one parse stands for.  [default: trace; a .cm file keeps its own]",
)
@click.option("--prototype", metavar="NAME", help="The grammar to specialise.  [default: g5]")
@click.option("--emit-c", metavar="DIR", help="Also write a stand-alone scoring program in C.")
@model_option
@output_option
@cpu_option
def build(
    source: str | None,
    consensus: str | None,
    semantics: Semantics | None,
    prototype: str | None,
    emit_c: str | None,
    name: str | None,
    output: str | None,
    cpu: int | None,
) -> None:
    """Build a model from each alignment, or model, in a file."""
    check_paths(output, source)
    models: Iterable[gramc.Model]
    if source is None or consensus is not None:
        models = [
            gramc.build(source, consensus=consensus, semantics=semantics, prototype=prototype)
        ]
    else:
        models = gramc.build_all(source, semantics=semantics, prototype=prototype, model=name)
    if emit_c is not None:
        models = list(models)
        for number, model in enumerate(models, start=1):
            own = f"{number}-{re.sub(r'[^A-Za-z0-9_-]', '_', model.name)[:100]}"
            model.emit_c(os.path.join(emit_c, own) if len(models) > 1 else emit_c)
    if output is not None or emit_c is None:
        gramc.save(models, output)


COMMANDS = (build,)
