"""`gramc search`, `scan` and `calibrate`, with the options of Infernal's programs."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import repeat
from typing import TYPE_CHECKING, Any, Literal

import click

from gramc.cli.options import (
    background_option,
    check_paths,
    cpu_option,
    model_argument,
    model_option,
    refuse_options,
    sequences_argument,
)
from gramc.cli.search_options import (
    REFUSED,
    chosen_background,
    chosen_options,
    flag,
    is_given,
    search_options,
    value,
)

if TYPE_CHECKING:
    from gramc.tasks.workers import Workers

_FASTA = click.Choice(["fasta"], case_sensitive=False)
_FILES = {"table": "tblout", "gff": "gff", "alignment": "A"}


@click.command()
@model_argument
@sequences_argument
@value("-A", str, "FILE", "Write an alignment of the included hits here.")
@search_options
@value("--tformat", _FASTA, "FORMAT")
@refuse_options("cmsearch", REFUSED + " --fmt")
def search(model_file: str, sequence_file: str, **given: Any) -> None:
    """Search sequences with each model, as cmsearch does."""
    _run("search", model_file, sequence_file, given)


@click.command()
@click.argument("model_file", metavar="MODELS")
@sequences_argument
@value("--fmt", click.IntRange(1, 2), "1|2", "The table's format; 2 marks overlaps.")
@value("--clanin", str, "FILE", "Read the models' clans from here.")
@flag("--oclan", "Mark overlaps only within clans.")
@flag("--oskip", "Leave out of the table the hits that overlap better ones.")
@search_options
@value("--qformat", _FASTA, "FORMAT")
@refuse_options("cmscan", REFUSED + " --glist")
def scan(model_file: str, sequence_file: str, **given: Any) -> None:
    """Search each sequence with a library of models, as cmscan does."""
    for name, needed in ("fmt", "tblout"), ("oclan", "clanin"):
        if given[name] and not given[needed]:
            raise click.UsageError(f"--{name} needs --{needed}")
    for name in "clanin", "oskip":
        if given[name] and given["fmt"] != 2:
            raise click.UsageError(f"--{name} needs --fmt 2")
    _run("scan", model_file, sequence_file, given)


@click.command()
@model_argument
@click.option("-L", "megabases", type=float, metavar="MB", help="How much random genome to use.")
@click.option("--seed", type=click.IntRange(min=0), default=181, help="For that genome.")
@background_option
@model_option
@cpu_option
@value("--scheduler", str, "ADDRESS", "Run on this Dask cluster.")
def calibrate(model_file: str, megabases: float | None, seed: int, **given: Any) -> None:
    """Store E-value parameters in a model file, as cmcalibrate does."""
    from gramc.tasks.search.calibrate import calibrate_file

    with _workers(given) as workers, _progress("Calibrated models") as progress:
        calibrate_file(
            model_file, given["name"], workers, megabases, seed, progress, chosen_background(given)
        )


def _run(
    mode: Literal["search", "scan"], model_file: str, sequence_file: str, given: dict[str, Any]
) -> None:
    from gramc.formats.output import writing
    from gramc.tasks.search.outputs import Outputs
    from gramc.tasks.search.queries import read_queries
    from gramc.tasks.search.run import Run
    from gramc.tasks.search.targets import Targets

    options, clans = chosen_options(given), {}
    # Some pipelines ship only the pressed form of their library.
    if not os.path.exists(model_file) and os.path.exists(model_file + ".i1m"):
        model_file += ".i1m"
    paths = {"report": given["output"]} | {k: given[x] for k, x in _FILES.items() if given.get(x)}
    check_paths(
        list(paths.values()), model_file, sequence_file, given.get("clanin"), given["background"]
    )
    if given.get("clanin"):
        from gramc.formats.overlaps import read_clans

        clans = read_clans(given["clanin"])
    queries = read_queries(model_file, given["name"], given["cpu"])
    with ExitStack() as stack:
        files = {key: stack.enter_context(writing(path)) for key, path in paths.items()}
        progress = stack.enter_context(_progress("Searched residues"))
        run = Run(queries, options, stack.enter_context(_workers(given)), progress)
        outputs = Outputs(
            mode,
            files,
            options.local,
            accessions=given["acc"],
            alignments=not given["noali"],
            width=None if given["notextw"] else given["textw"] or 120,
            table_format=given.get("fmt") or 1,
            clans=clans,
            within_clans=given.get("oclan", False),
            skip_overlaps=given.get("oskip", False),
            alignment_name=given.get("A") or "",
        )
        labels = {
            "search": {"query CM file": model_file, "target sequence database": sequence_file},
            "scan": {"query sequence file": sequence_file, "target CM database": model_file},
        }[mode]
        query_file, target_file = labels.values()
        command = shlex.join(["gramc", *sys.argv[1:]])
        results = (run.search if mode == "search" else run.scan)(Targets.read(sequence_file))
        settings = [*labels.items(), *_settings(given)]
        outputs.write(results, queries, settings, (query_file, target_file, command))


def _settings(given: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for option in click.get_current_context().command.params:
        if option.name and is_given(given, option.name):
            own = given[option.name]
            yield f"option {option.opts[0]}", "on" if own is True else str(own)


@contextmanager
def _workers(given: dict[str, Any]) -> Iterator[Workers]:
    from gramc.tasks.workers import Workers, dask_workers

    address = given["scheduler"]
    with dask_workers(address) if address else Workers(given["cpu"]) as workers:
        yield workers


@contextmanager
def _progress(label: str) -> Iterator[Callable[[int], object]]:
    if not sys.stderr.isatty():
        yield int
        return
    with click.progressbar(repeat(0), label=label, show_pos=True, file=sys.stderr) as bar:
        yield bar.update


COMMANDS = (search, scan, calibrate)
