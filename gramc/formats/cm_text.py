"""Writing Infernal 1.1 ASCII .cm files."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from gramc.formats import cm
from gramc.formats.calibration import TAIL_LINE, checked_tails
from gramc.formats.family import Annotation
from gramc.formats.hmmer import Profile

Limits = Sequence[tuple[int, int]]  # a state's tight and loose shortest and longest lengths

_SETTINGS = ("PBEGIN", "PEND", "WBETA", "QDBBETA1", "QDBBETA2", "N2OMEGA", "N3OMEGA", "ELSELF")
_COUNTS = ("NSEQ", "EFFN", "CKSUM")


def cm_lines(
    notes: Annotation, background: Sequence[float], nodes: list[cm.Node], limits: Sequence[Limits]
) -> Iterator[str]:
    """Yield a model's text up to its filter profile. `notes` must have W and all the settings."""
    columns = sum({"MATP": 2, "MATL": 1, "MATR": 1}.get(node.kind, 0) for node in nodes)
    header: dict[str, object] = _labels(notes) | {
        "STATES": len(limits),
        "NODES": len(nodes),
        "CLEN": columns,
        "W": round(notes.settings["W"]),
        "ALPH": "RNA",
        "RF": _has(notes.reference),
        "CONS": "yes",
        "MAP": _has(notes.seed_columns),
        **{x: f"{notes.settings[x]:.10g}" for x in _SETTINGS + _COUNTS if x in notes.settings},
        "NULL": "  ".join(f"{math.log2(4 * x):.3f}" for x in background),
        **{tag: f"{bits:.2f}" for tag, bits in notes.cutoffs.items()},
        "EFP7GF": "{:.4f} {:.5f}".format(*notes.calibration["EFP7GF"]),
    }
    yield f"{cm.MAGIC} [gramc]\n"
    yield from (f"{tag:<8} {value}\n" for tag, value in header.items())
    if notes.calibration.keys() - {"EFP7GF"}:
        tails = checked_tails(notes.calibration)
        yield from (TAIL_LINE.format(tag, *tail) + "\n" for tag, tail in tails.items())
    yield "CM\n"
    parents: dict[int, list[int]] = {}
    for state in (state for node in nodes for state in node.states):
        for child in state.children:
            parents.setdefault(child, []).append(state.number)
    for node, number in zip(nodes, _numbers(nodes), strict=True):
        yield "{:45}[ {:<4} {:4} ] {:>6} {:>6} {} {} {} {}\n".format(
            "", node.kind, number, *node.labels
        )
        for state in node.states:
            own = parents.get(state.number, [])
            (low, high), (lowest, highest) = limits[state.number]
            wiring = (
                state.children
                if state.kind == "B"
                else (min(state.children, default=-1), len(state.children))
            )
            numbers = "{:5} {:5} {} {:5} {:5} {:5} {:5} {:5} {:5}".format(
                state.number, max(own, default=-1), len(own), *wiring, lowest, low, high, highest
            )
            moves, emissions = (
                " ".join(_score(x, width) for x in scores)
                for scores, width in [(state.transitions, 7), (state.emissions, 6)]
            )
            yield f"    {state.kind:>2} {numbers} {moves:<47} {emissions}".rstrip() + "\n"
    yield "//\n"


def profile_lines(notes: Annotation, profile: Profile, structure: str) -> Iterator[str]:
    """Yield a filter profile in HMMER's format."""
    header = _labels(notes) | {"LENG": len(profile.match), "MAXL": profile.longest, "ALPH": "RNA"}
    header |= {
        "RF": _has(notes.reference),
        "MM": "no",
        "CONS": "yes",
        "CS": "yes",
        "MAP": _has(notes.seed_columns),
    }
    header |= {tag: f"{notes.settings[tag]:.10g}" for tag in ("NSEQ", "EFFN")}
    yield "HMMER3/f [gramc]\n"
    yield from (f"{tag:<5} {value}\n" for tag, value in header.items())
    for stage in "MSV", "VITERBI", "FORWARD":
        yield "STATS LOCAL {:<8} {:8.4f} {:8.5f}\n".format(stage, *profile.statistics[stage])
    yield "HMM     " + "".join(f"{x:>6}   " for x in "ACGU") + "\n"
    yield (
        " " * 7
        + "".join(f"{x[0]}->{x[1]}".rjust(9) for x in ["mm", "mi", "md", "im", "ii", "dm", "dd"])
        + "\n"
    )

    def line(label: object, chances: Sequence[float]) -> str:
        return f"{label:>7} " + "".join(
            f" {abs(math.log(x)):8.5f}" if x > 0 else f"{'*':>9}" for x in chances
        )

    yield line("COMPO", np.mean(profile.match, axis=0)) + "\n"
    for k, moves in enumerate(profile.moves):
        if k:
            seed, reference = (
                x[k - 1] if x else "-" for x in (notes.seed_columns, notes.reference)
            )
            marks = f"{seed:>6} {profile.letters[k - 1]} {reference} - {structure[k - 1]}"
            yield f"{line(k, profile.match[k - 1])} {marks}\n"
        yield f"{line('', [0.25] * 4)}\n{line('', moves)}\n"
    yield "//\n"


def _labels(notes: Annotation) -> dict[str, object]:
    """A line break in a user's text would start a header line of its own."""
    texts = {"NAME": notes.name or "model", "ACC": notes.accession, "DESC": notes.description}
    return {
        tag: "_ "[tag == "DESC"].join(text.split()) for tag, text in texts.items() if text.strip()
    }


def _has(track: Sequence[object]) -> str:
    return "yes" if track else "no"


def _score(bits: float, width: int) -> str:
    return ("*" if bits == -math.inf else f"{bits:.3f}").rjust(width)


def _numbers(nodes: list[cm.Node]) -> list[int]:
    """Nodes are numbered from left to right, in whatever order they are stored."""
    places = {node.states[0].number: place for place, node in enumerate(nodes)}
    numbers, pending = [0] * len(nodes), [0]
    for number in range(len(nodes)):
        numbers[place := pending.pop()] = number
        if nodes[place].kind == "BIF":
            pending += [places[x] for x in reversed(nodes[place].states[0].children)]
        elif nodes[place].kind != "END":
            pending.append(place + 1)
    return numbers
