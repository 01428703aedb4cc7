"""`gramc align`, with cmalign's options."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import islice, repeat
from typing import Any

import click

import gramc
from gramc.cli.options import (
    check_paths,
    check_picture,
    cpu_option,
    is_standard_output,
    model_argument,
    model_option,
    output_option,
    refuse_options,
    sequences_argument,
    svg_option,
)

_FORMATS = click.Choice(["stockholm", "pfam", "afa", "a2m", "a3m"], case_sensitive=False)
_SHOWN_WARNINGS = 10


@click.command()
@model_argument
@sequences_argument
@output_option
@click.option("-g", "whole", is_flag=True, help="Align globally to the model, not locally.")
@click.option("--notrunc", is_flag=True, help="Do not expect missing ends.")
@click.option("--optacc", is_flag=True, help="Maximise the residues placed right.  [default]")
@click.option("--cyk", is_flag=True, help="Take the best parse.")
@click.option("--sample", is_flag=True, help="Draw a parse by its probability.")
@click.option(
    "--seed", type=click.IntRange(min=0), default=181, help="For --sample; 0 is arbitrary."
)
@click.option("--hbanded", is_flag=True, help="Use a profile HMM's bands.  [default]")
@click.option("--nonbanded", is_flag=True, help="Use no bands: exact, and slow.")
@click.option("--tau", default=1e-7, help="The probability that a band may leave out.")
@click.option("--fixedtau", is_flag=True, help="Never tighten bands.")
@click.option("--maxtau", default=0.05, help="Tighten bands no further than this.")
@click.option("--mxsize", default=1028.0, metavar="MB", help="Tighten bands beyond this size.")
@click.option("--noprob", is_flag=True, help="Leave out each residue's confidence.")
@click.option("--outformat", type=_FORMATS, default="stockholm")
@click.option("--ileaved", is_flag=True, help="Interleave Stockholm however large it is.")
@click.option("--dnaout", is_flag=True, help="Write T, not U.")
@click.option("--matchonly", is_flag=True, help="Write only the consensus columns.")
@click.option(
    "--mapali", metavar="SEED.sto", help="Include the seed that the model was built from."
)
@click.option("--mapstr", is_flag=True, help="Take the structure line from --mapali.")
@click.option("--sfile", metavar="FILE", help="Write each sequence's score here.")
@click.option("--ifile", metavar="FILE", help="Write each sequence's insertions here.")
@svg_option
@click.option("--informat", type=click.Choice(["fasta"], case_sensitive=False), hidden=True)
@refuse_options(
    "cmalign",
    "--sub --small --tfile --elfile --noss --regress --verbose "
    "--miss --flanktoins --flankselfins --mpi",
)
@model_option
@cpu_option
def align(model_file: str, sequence_file: str, **given: Any) -> None:
    """Align sequences to a model, as cmalign does.

    With -o, the table of scores goes to standard output.
    """
    from gramc.formats.fasta import Records
    from gramc.formats.output import writing
    from gramc.tasks import align_records as task
    from gramc.tasks.alignment import Alignment
    from gramc.tasks.reading import read_whole_sequences

    options = _options(given)
    outputs = {key: given[key] for key in ("sfile", "ifile", "svg") if given[key]} | {
        "main": given["output"]
    }
    check_paths(list(outputs.values()), model_file, sequence_file, given["mapali"])
    check_picture(given["svg"], given["output"])
    model = gramc.load(model_file, model=given["name"])
    alignment = Alignment(model.family)
    if given["mapali"]:
        task.add_seed(alignment, given["mapali"], given["mapstr"])
    blocks: Iterable[Records] = read_whole_sequences(sequence_file)
    if given["svg"]:
        from gramc.tasks.draw import within_limit

        blocks = within_limit(blocks, alignment.columns)
    with ExitStack() as stack:
        files = {key: stack.enter_context(writing(path)) for key, path in outputs.items()}
        quiet = not sys.stderr.isatty()
        with click.progressbar(
            repeat(0), label="Aligned", show_pos=True, hidden=quiet, file=sys.stderr
        ) as bar:
            aligner = model.aligner(options.local, options.trunc)
            task.align_records(alignment, aligner, blocks, options, given["cpu"], bar.update)
        alignment.write(
            files["main"],
            given["outformat"],
            dna=given["dnaout"],
            match_only=given["matchonly"],
            interleaved=given["ileaved"],
        )
        if "sfile" in files:
            task.write_score_table(alignment, files["sfile"])
        if "ifile" in files:
            task.write_insertions(alignment, files["ifile"])
        if "svg" in files:
            files["svg"].write(alignment.draw().svg)
    if not any(is_standard_output(outputs[key]) for key in ("main", "svg") if key in outputs):
        with writing(None) as file:
            task.write_score_table(alignment, file)
    warnings = task.warnings(alignment.each_result())
    for warning in islice(warnings, _SHOWN_WARNINGS):
        print(f"gramc: warning: {warning}", file=sys.stderr)
    if more := sum(1 for _ in warnings):
        print(f"gramc: warning: {more:,} more sequences have such warnings", file=sys.stderr)


def _options(given: dict[str, Any]) -> gramc.AlignOptions:
    for rivals in ("optacc", "cyk", "sample"), ("hbanded", "nonbanded"):
        if sum(given[name] for name in rivals) > 1:
            raise click.UsageError(f"choose one of --{', --'.join(rivals)}")
    if given["mapstr"] and not given["mapali"]:
        raise click.UsageError("--mapstr needs --mapali")
    return gramc.AlignOptions(
        local=not given["whole"],
        trunc=not given["notrunc"],
        method="cyk" if given["cyk"] else "sample" if given["sample"] else "optacc",
        banded=not given["nonbanded"],
        confidence=not given["noprob"],
        **{name: given[name] for name in ("seed", "tau", "fixedtau", "maxtau", "mxsize")},
    )
