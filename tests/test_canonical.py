import re
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramc.adp import Call, Terminal, evaluate, interpret
from gramc.family.canonical import CAN_ALIGN, CAN_STRUCT, CAN_TRACE
from gramc.family.generate import specialise
from gramc.family.prototypes import G5A, G5M
from gramc.family.signature import SORTS


def call(function, *values):
    values = iter(values)
    return Call(
        function, tuple(Terminal("A") if x == "a" else next(values) for x in SORTS[function])
    )


NIL = call("nil")


def extended(values):
    return st.one_of(
        st.builds(call, st.just(function), *[values] * sorts.count("V"))
        for function, sorts in SORTS.items()
    )


CANDIDATES = st.recursive(st.just(NIL), extended, max_leaves=12)


@pytest.mark.parametrize(
    ("candidate", "alignment", "trace", "structure"),
    [
        (NIL, "", "", ""),
        (call("PK", call("mat", NIL), call("ins", NIL)), "PMKI", "PMKI", "(.)."),
        (call("del", call("ins", NIL)), "DI", "ID", "."),
        (call("Lr", call("del", NIL), call("ins", NIL)), "LDrI", "LIDr", ".."),
        (call("lR", call("ins", NIL), call("ins", NIL)), "lIRI", "IlRI", "..."),
        (call("bg", call("ins", NIL), call("ins", NIL)), "bIgI", "IIbg", ".."),
        (call("insR", call("delR", call("matR", NIL))), "MDI", "MID", ".."),
        (call("insR", call("gap", call("pairR", NIL))), "blRgI", "blRIg", ".."),
        (call("bif", call("pairL", NIL), call("ins", call("pair", NIL))), "LrIPK", "LIrPK", "..()"),
    ],
)
def test_meanings_of_examples(candidate, alignment, trace, structure):
    assert interpret(CAN_ALIGN, candidate) == alignment
    assert interpret(CAN_TRACE, candidate) == trace
    assert interpret(CAN_STRUCT, candidate) == structure


@given(CANDIDATES)
def test_trace_is_the_alignment_with_insertions_first(candidate):
    expected = interpret(CAN_ALIGN, candidate)
    while (swapped := re.sub("([Dlrbg])I", r"I\1", expected)) != expected:
        expected = swapped
    assert interpret(CAN_TRACE, candidate) == expected


@given(CANDIDATES)
def test_structure_is_the_query_row_of_the_alignment(candidate):
    row = str.maketrans("PKIMLR", "()....", "Dlrbg")
    assert interpret(CAN_STRUCT, candidate) == interpret(CAN_ALIGN, candidate).translate(row)


def matching(trace):
    columns = [k for k, x in enumerate(trace.replace("I", "")) if x in "MPKLR"]
    residues = [k for k, x in enumerate(re.sub("[Dlrbg]", "", trace)) if x != "I"]
    return tuple(columns), tuple(residues)


@pytest.mark.parametrize("consensus", ["", "*", "<>", "*<*>*", "<<>><>"])
@pytest.mark.parametrize("prototype", [G5M, G5A])
def test_traces_are_the_matchings_of_columns_to_residues(consensus, prototype):
    traces = set(evaluate(specialise(prototype, consensus), CAN_TRACE, "GCA"))
    assert sorted(map(matching, traces)) == sorted(
        (columns, residues)
        for size in range(4)
        for columns in combinations(range(len(consensus)), size)
        for residues in combinations(range(3), size)
    )
