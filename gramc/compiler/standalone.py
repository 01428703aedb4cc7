"""One model as a C program that needs no Python: the same kernels, with the plan as constants."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gramc.adp import WeightedGrammar
from gramc.alphabet import INVALID, SKIPPED
from gramc.compiler.codegen import render, write_kernel
from gramc.compiler.compiled import MAX_LENGTH
from gramc.compiler.lowering import Lowered
from gramc.compiler.plan import scaling_fields, schedule_fields
from gramc.compiler.schedule import Action
from gramc.compiler.semirings import LOG_SUM, MAX_PLUS, ODDS_32, ODDS_64
from gramc.compiler.toolchain import resource_folder

_ALGEBRAS = {
    "cyk": {"cyk_32": MAX_PLUS},
    "inside": {"inside_32": ODDS_32, "inside_64": ODDS_64, "inside_log": LOG_SUM},
}
_HEADERS = "base batch floats logspace phases plan run scaling scores split strip vector"


def standalone_files(weighted: WeightedGrammar) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each file."""
    lowered = Lowered(weighted)
    schedule, parameters = lowered.scheduled()
    plain = schedule_fields(lowered.flow, schedule, lowered.gauged.offset)
    scaling = scaling_fields(lowered.flow, lowered.gauged)
    rules = _rules_by_step(lowered)

    first_use = {step.action: k for k, step in reversed(list(enumerate(schedule.steps)))}
    kernels = [
        write_kernel(
            f"kernel_{k}", shape, False, ["First used for these rules:", *rules[first_use[k]]]
        )
        for shape, k in schedule.shapes.items()
    ]
    steps = [
        ((Action(step.action).name if step.action < 0 else step.action, *step[1:]), _heads(own))
        for step, own in zip(schedule.steps, rules, strict=True)
    ]
    arrays = {
        "int32_t slots": [*schedule.slots, 0],
        "double slack": np.ravel(scaling.get("slack", 0)).tolist(),
    }
    yield (
        "model.h",
        render("standalone/model.h", phases=schedule.phases, steps=steps, arrays=arrays),
    )

    usable = {
        algebra: {name: each for name, each in ladder.items() if parameters.fit(each)}
        for algebra, ladder in _ALGEBRAS.items()
    }
    semirings = usable["cyk"] | usable["inside"]
    for name, semiring in semirings.items():
        reals = parameters.fields(semiring)
        fields = plain | reals | (scaling if semiring.scaled else {})
        yield (
            f"{name}.c",
            render(
                "standalone/semiring.c",
                name=name,
                semiring=semiring,
                vector_bytes=None,
                wide=False,
                constrained=False,
                layout="strips",
                positional=False,
                codes=lowered.codes,
                kernels=kernels,
                reals={key: _literals(np.ravel(values)) for key, values in reals.items()},
                fields={key: key if isinstance(x, np.ndarray) else x for key, x in fields.items()},
            ),
        )
    yield (
        "main.c",
        render(
            "standalone/main.c",
            algebras=usable,
            translation=weighted.alphabet.translation,
            skipped=SKIPPED,
            invalid=INVALID,
            max_length=MAX_LENGTH,
        ),
    )
    yield (
        "Makefile",
        render("standalone/Makefile", sources=[f"{x}.c" for x in ("main", *semirings)]),
    )
    for header in _HEADERS.split():
        yield f"{header}.h", (resource_folder("runtime") / f"{header}.h").read_text()


def _literals(values: NDArray[np.floating]) -> list[str]:
    # C has no empty arrays, hence the last zero.
    distinct, places = np.unique(values, return_inverse=True)
    texts = ["NEVER" if value == -np.inf else str(value) for value in distinct]
    return [texts[place] for place in places.tolist()] + ["0"]


def _rules_by_step(lowered: Lowered) -> list[list[str]]:
    """Return the rules that each step applies, in characters that cannot end a C comment."""
    nodes, numbered = lowered.flow.circuit.nodes, lowered.weighted.grammar.numbered
    found = []
    for members in lowered.scheduled()[0].nodes:
        marks = {rule for node in members for e in nodes[node].edges for rule in e.before + e.after}
        found.append(
            [re.sub(r"[^\w(), >-]", "_", str(numbered[k]), flags=re.A) for k in sorted(marks)]
        )
    return found


def _heads(rules: list[str]) -> str:
    return " ".join(dict.fromkeys(rule.partition(" ")[0] for rule in rules)) or "-"
