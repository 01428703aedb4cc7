"""`gramc background`."""

import json
from typing import Any

import click

from gramc.cli.options import check_paths, cpu_option, is_standard_output, sequences_argument

_FIGURES = ("bits_per_base", "strand_correlation", "strand_difference", "residual_correlation")


@click.command()
@sequences_argument
@click.option(
    "--order",
    type=click.IntRange(0, 8),
    default=2,
    metavar="K",
    help="How many residues each one depends on; 0 is a single die.",
)
@click.option("--symmetric", is_flag=True, help="Fit the model to both strands.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option("-o", "output", metavar="FILE", help="Save the model here, for --background.")
@cpu_option
def background(
    sequence_file: str,
    order: int,
    symmetric: bool,
    as_json: bool,
    output: str | None,
    cpu: int | None,
) -> None:
    """Fit a Markov background, and report on strand symmetry."""
    from gramc.family.background import Background
    from gramc.formats.fasta import stream_fasta
    from gramc.formats.files import source_name
    from gramc.formats.output import writing

    check_paths(output, sequence_file)
    name = source_name(sequence_file)
    fitted = Background.estimate(stream_fasta(sequence_file), order, symmetric, name)
    if output:
        fitted.save(output)
    if not (output and is_standard_output(output)):
        with writing(None) as file:
            print((json.dumps if as_json else _report)(fitted.summary()), file=file)


def _report(facts: dict[str, Any]) -> str:
    shares = "  ".join(f"{letter} {share:.4f}" for letter, share in facts["composition"].items())
    strands = "both strands" if facts["symmetric"] else "one strand"
    header = ["order", "words", *_FIGURES]
    rows = [header] + [
        [str(row["order"]), f"{row['words']:,}"]
        + ["-" if row[key] is None else f"{row[key]:.5f}" for key in _FIGURES]
        for row in facts["orders"]
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        [
            f"model        order {facts['order']}, {strands}",
            f"residues     {facts['residues']:,}",
            f"composition  {shares}",
            "",
            *("  ".join(map(str.rjust, row, widths)) for row in rows),
        ]
    )
