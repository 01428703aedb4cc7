"""`gramc compat`, and the programs that its launchers start under Infernal's names."""

import copy
import os
import shlex
import sys

import click

import gramc
from gramc.cli.align import align
from gramc.cli.search import scan, search
from gramc.errors import InputError

_MARK = "# A launcher that gramc wrote."
_INDEXES = (".i1i", ".i1f", ".i1p")
_NO_INDEX = "gramc needs no index. For Infernal itself, run its own 'cmpress -F' on the library.\n"


@click.command()
@click.argument("model_file", metavar="MODELS")
@click.option("-F", "force", is_flag=True, help="Replace the files of an earlier pressing.")
def press(model_file: str, force: bool) -> None:
    """Check a library, and write the files that pipelines look for after cmpress.

    gramc does not need them, and Infernal cannot read them.
    """
    from gramc.formats.files import read_bytes
    from gramc.formats.output import write_bytes
    from gramc.tasks.search.queries import read_queries

    if model_file == "-":
        raise InputError("only a file can be pressed")
    for suffix in () if force else (".i1m", *_INDEXES):
        if os.path.lexists(model_file + suffix):
            raise InputError("the file exists; use -F to replace it").at(model_file + suffix)
    count = len(read_queries(model_file))
    for suffix in _INDEXES:
        write_bytes(model_file + suffix, _NO_INDEX.encode())
    # Some pipelines then delete the library itself.
    write_bytes(model_file + ".i1m", read_bytes(model_file))
    click.echo(f"Checked {count} models, and copied them to {model_file}.i1m for gramc alone.")


PROGRAMS = {"cmsearch": search, "cmscan": scan, "cmalign": align, "cmpress": press}


@click.command()
@click.argument("folder", metavar="DIR")
def compat(folder: str) -> None:
    """Write cmsearch, cmscan, cmalign and cmpress launchers that run gramc.

    Put DIR first on a pipeline's path.
    """
    from gramc.formats.output import write_folder

    paths = {name: os.path.join(folder, name) for name in PROGRAMS}
    for path in filter(os.path.lexists, paths.values()):
        if not _is_launcher(path):
            raise InputError("this is not one of gramc's launchers, so it stays").at(path)
    # -P keeps the folder that a pipeline works in off Python's path.
    command = shlex.join([sys.executable, "-P", "-m", "gramc", "infernal"])
    write_folder(folder, {x: f'#!/bin/sh\n{_MARK}\nexec {command} {x} "$@"\n' for x in PROGRAMS})
    for path in paths.values():
        mode = os.stat(path).st_mode
        os.chmod(path, mode | (mode & 0o444) >> 2)


def _is_launcher(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return _MARK.encode() in file.read(100)


@click.command(
    hidden=True, add_help_option=False, context_settings={"ignore_unknown_options": True}
)
@click.argument("program", type=click.Choice(list(PROGRAMS)))
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def infernal(program: str, arguments: tuple[str, ...]) -> None:
    """Run a command under an Infernal program's name. Pipelines read its version from -h."""

    def show_help(context: click.Context, _: click.Parameter, given: bool) -> None:
        if given:
            click.echo(
                f"# {program} :: this is gramc {gramc.__version__}, and not Infernal\n"
                "# INFERNAL 1.1.4 (Dec 2020) is the version that it follows.\n\n"
                + context.get_help()
            )
            context.exit()

    command = copy.copy(PROGRAMS[program])
    command.params, command.add_help_option = list(command.params), False
    command = click.help_option("-h", "--help", callback=show_help)(command)
    command.main(list(arguments), prog_name=program, show_default=True)


COMMANDS = (compat, infernal)
