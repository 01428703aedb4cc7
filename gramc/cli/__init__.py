"""The command line: parse options, call the API, print."""

import gc
import io
import os
import signal
import sys
import threading

import click

import gramc
from gramc.cli import align, background, build, compat, models, search, sequences


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(gramc.__version__)
def cli() -> None:
    """A grammar compiler for RNA family models.

    MODEL is a .gramc file or an Infernal .cm file. SEQS is FASTA. Any input may be compressed, or
    '-' for standard input.
    """


for command in (
    *build.COMMANDS,
    *models.COMMANDS,
    *sequences.COMMANDS,
    align.align,
    *search.COMMANDS,
    background.background,
    *compat.COMMANDS,
):
    cli.add_command(command)


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    # Unwinding removes partial output files.
    for stop in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        cli(prog_name="gramc")
    except SystemExit as leaving:
        # Output has been dealt with by now. A worker may be in Python, where it cannot be stopped.
        if isinstance(leaving.code, int) and leaving.code and threading.active_count() > 1:
            sys.stderr.flush()
            os._exit(leaving.code)
        raise
    except gramc.GramcError as error:
        sys.exit(f"gramc: {error}")
    except MemoryError:
        sys.exit("gramc: out of memory")
    finally:
        gc.freeze()  # A last collection would take longer than scoring a tRNA.
