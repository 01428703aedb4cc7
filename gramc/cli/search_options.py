"""The options that `search` and `scan` share with cmsearch and cmscan."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import gramc
from gramc.cli.options import Command, background_option, cpu_option, model_option, output_option

if TYPE_CHECKING:
    from gramc.family.background import Background

_POSITIVE = click.FloatRange(min=0, min_open=True)
_FILTERS = ("max", "nohmm", "mid", "default", "rfam")
_RIVALS = (
    ("-E", "-T", "--cut_ga", "--cut_tc", "--cut_nc"),
    ("--incE", "--incT", "--cut_ga", "--cut_tc", "--cut_nc"),
    (*(f"--{name}" for name in _FILTERS), "--FZ"),
    ("--hmmonly", "--nohmmonly"),
    ("--hmmonly", "-g"),
    ("--hmmonly", "--max", "--nohmm"),
    ("--toponly", "--bottomonly"),
    ("--notrunc", "--anytrunc"),
    ("--textw", "--notextw"),
)
# Each of our filters takes the first of these that is given.
_STAGES = {
    "ungapped": ("F1", "F1b"),
    "forward": ("F3", "F3b", "F2", "F2b"),
    "envelope": ("F5", "F4", "F5b", "F4b"),
    "model": ("F6",),
}
_SWITCHED_OFF = {"ungapped": "noF1", "forward": "noF3", "envelope": "noF4", "model": "noF6"}
# gramc has no Viterbi filter, one composition filter, and no limit on matrices to raise.
_IDLE_FLAGS = "--noF2 --doF1b --noF2b --noF4b --doF5b"
_IDLE_NUMBERS = "--mxsize --smxsize"

REFUSED = (
    "--trmF3 --verbose --devhelp --hmmmax --hmmF1 --hmmF2 --hmmF3 --hmmnobias --hmmnonull2 --rt1 "
    "--rt2 --rt3 --ns --ftau --fsums --fqdb --fbeta --fnonbanded --nocykenv --cykenvx --tau "
    "--sums --qdb --beta --nonbanded --timeF1 --timeF2 --timeF3 --timeF4 --timeF5 --timeF6 --wcx "
    "--nogreedy --cp9noel --cp9gloc --null2 --maxtau --seed --onepass --olonepass --noiter "
    "--onlytrunc --5trunc --3trunc --mpi --stall"
)


def flag(name: str, text: str | None = None) -> Callable[[Command], Command]:
    """An option that is known by its own spelling. One without text is hidden."""
    return click.option(name, name.lstrip("-"), is_flag=True, help=text, hidden=not text)


def value(
    name: str, kind: Any, metavar: str, text: str | None = None
) -> Callable[[Command], Command]:
    return click.option(
        name, name.lstrip("-"), type=kind, metavar=metavar, help=text, hidden=not text
    )


_SHARED = (
    output_option,
    value("--tblout", str, "FILE", "Write a table of hits here."),
    value("--gff", str, "FILE", "Write the hits as GFF3 here."),
    flag("--acc", "Prefer accessions to names."),
    flag("--noali", "Leave out the hits' alignments."),
    value(
        "--textw", click.IntRange(min=120), "N", "Wrap alignments at this width.  [default: 120]"
    ),
    flag("--notextw", "Do not wrap alignments."),
    value("-E", _POSITIVE, "X", "Report hits up to this E-value.  [default: 10]"),
    value("-T", float, "BITS", "Report hits from this score on."),
    value("--incE", _POSITIVE, "X", "Include hits up to this E-value.  [default: 0.01]"),
    value("--incT", float, "BITS", "Include hits from this score on."),
    flag("--cut_ga", "Report and include by each model's gathering cutoff."),
    flag("--cut_tc", "The same, by its trusted cutoff."),
    flag("--cut_nc", "The same, by its noise cutoff."),
    value("-Z", _POSITIVE, "MB", "Take this as the search space, for E-values and filters."),
    flag("-g", "Match the whole model, not parts of it."),
    flag("--cyk", "Score the best parse, not the sum over parses."),
    flag("--acyk", "Align hits by their best parse."),
    flag("--nonull3", "Do not correct scores for composition."),
    background_option,
    flag("--toponly", "Search only the given strand."),
    flag("--bottomonly", "Search only the other strand."),
    flag("--notrunc", "Allow no truncated hits."),
    flag("--anytrunc", "Allow truncated hits anywhere, not only at sequence ends."),
    flag("--rfam", "Use strict filters, as Rfam does."),
    flag("--default", "Choose filters by the search space.  [default]"),
    flag("--mid", "Use only loose filters."),
    flag("--nohmm", "Use no profile filters."),
    flag("--max", "Use no filters."),
    value("--FZ", _POSITIVE, "MB", "Choose filters as for this search space."),
    value("--Fmid", _POSITIVE, "P"),
    value("--F1", _POSITIVE, "P", "The P-value of the ungapped filter."),
    value("--F3", _POSITIVE, "P", "That of the Forward filter."),
    value("--F5", _POSITIVE, "P", "That of envelopes."),
    value("--F6", _POSITIVE, "P", "That of the model's own score."),
    *(value(f"--F{name}", _POSITIVE, "P") for name in ("1b", "2", "2b", "3b", "4", "4b", "5b")),
    *(flag(f"--{name}") for name in _SWITCHED_OFF.values()),
    flag("--noF3b", "Let windows pass the filters by their composition alone."),
    *map(flag, _IDLE_FLAGS.split()),
    *(value(name, _POSITIVE, "MB") for name in _IDLE_NUMBERS.split()),
    flag("--hmmonly", "Score with the filter profile alone."),
    flag("--nohmmonly", "Never do so, even for a model with no pairs."),
    model_option,
    cpu_option,
    value("--scheduler", str, "ADDRESS", "Run on this Dask cluster."),
)


def search_options(command: Command) -> Command:
    for option in reversed(_SHARED):
        command = option(command)
    return command


def is_given(given: dict[str, Any], name: str) -> bool:
    own = given.get(name.lstrip("-"))
    return own is not None and own is not False


def chosen_background(given: dict[str, Any]) -> "Background | None":
    if given["background"] is None:
        return None
    from gramc.family.background import Background

    return Background.load(given["background"])


def chosen_options(given: dict[str, Any]) -> "gramc.SearchOptions":
    for rivals in _RIVALS:
        if len(named := [name for name in rivals if is_given(given, name)]) > 1:
            raise click.UsageError(f"{named[0]} cannot be used with {named[1]}")
    if given["Fmid"] and not given["mid"]:
        raise click.UsageError("--Fmid needs --mid")

    def first(*names: str) -> Any:
        return next((name for name in names if given[name]), None)

    stages = {stage: given.get(first(*names)) for stage, names in _STAGES.items()}
    stages |= {stage: stages[stage] or given["Fmid"] for stage in ("forward", "envelope")}
    stages |= {stage: 1.0 for stage, name in _SWITCHED_OFF.items() if given[name]}
    cutoff: Any = (name := first("cut_ga", "cut_tc", "cut_nc")) and name[-2:].upper()
    return gramc.SearchOptions(
        local=not given["g"],
        algebra="cyk" if given["cyk"] else "inside",
        evalue=given["E"] or gramc.SearchOptions.evalue,
        score=given["T"],
        include_evalue=given["incE"],
        include_score=given["incT"],
        cutoff=cutoff,
        space=given["Z"],
        strand="+" if given["toponly"] else "-" if given["bottomonly"] else "both",
        truncated="never" if given["notrunc"] else "anywhere" if given["anytrunc"] else "ends",
        null3=not given["nonull3"],
        background=chosen_background(given),
        profile_only=given["hmmonly"] or (False if given["nohmmonly"] else None),
        align_by_cyk=given["acyk"],
        filters=first(*_FILTERS) or "default",
        filter_space=given["FZ"],
        composition=False if given["noF3b"] else True if given["F3b"] else None,
        **stages,
    )
