"""Arguments and options that several commands share."""

import click

from gramc.errors import InputError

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
MEANINGS = click.Choice(["structure", "trace", "alignment"])


def check_paths(output: str | None, *inputs: str | None) -> None:
    from gramc.formats.files import refuse_overwriting

    if inputs.count("-") > 1:
        raise InputError("only one input can be standard input")
    refuse_overwriting(output, filter(None, inputs))
