"""Arguments and options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from gramc.errors import InputError

Command = TypeVar("Command", bound=Callable[..., Any])

model_argument = click.argument("model_file", metavar="MODEL")
sequences_argument = click.argument("sequence_file", metavar="SEQS")
model_option = click.option(
    "--model", "name", metavar="NAME", help="Use the model with this name or accession."
)
output_option = click.option(
    "-o", "output", metavar="FILE", help="Write here, not to standard output."
)
cpu_option = click.option(
    "--cpu", type=click.IntRange(min=0), metavar="N", help="Threads; all cores by default."
)
background_option = click.option(
    "--background", metavar="FILE", help="Take odds against this file from 'gramc background'."
)
svg_option = click.option("--svg", metavar="FILE", help="Also draw each sequence, in this picture.")
MEANINGS = click.Choice(["structure", "trace", "alignment"])
_PATHS = ("FILE", "DIR", "SEED.sto")  # the metavars of options that name one


def refuse_options(program: str, names: str) -> Callable[[Command], Command]:
    """Refuse by name the options of an Infernal program that gramc does not have."""

    def refuse(_: click.Context, option: click.Parameter, given: bool) -> None:
        if given:
            raise click.UsageError(f"gramc does not support {program}'s {option.opts[0]}")

    def decorate(command: Command) -> Command:
        for name in names.split():
            hidden = click.option(
                name, is_flag=True, hidden=True, expose_value=False, callback=refuse
            )
            command = hidden(command)
        return command

    return decorate


def is_standard_output(path: str | None) -> bool:
    return path in (None, "-", "/dev/stdout")


def check_picture(svg: str | None, output: str | None) -> None:
    if svg and is_standard_output(svg) and is_standard_output(output):
        raise click.UsageError("--svg can use standard output only if -o names a file")


def check_paths(outputs: str | list[str | None] | None, *inputs: str | None) -> None:
    from gramc.formats.output import refuse_overwriting

    context = click.get_current_context()
    for each in context.command.params:
        given = context.params.get(each.name or "")
        is_path = isinstance(each, click.Argument) or each.metavar in _PATHS
        if is_path and "" in (given if isinstance(given, tuple) else [given]):
            hint = each.get_error_hint(context)
            raise InputError(f"the name given for {hint} is empty; is a shell variable unset?")
    if inputs.count("-") > 1:
        raise InputError("only one input can be standard input")
    named = list(filter(None, outputs if isinstance(outputs, list) else [outputs]))
    refuse_overwriting(named, list(filter(None, inputs)))
