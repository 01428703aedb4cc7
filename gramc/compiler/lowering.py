"""The passes in order, from a weighted grammar to schedules and parameters."""

from dataclasses import replace
from functools import cached_property

from gramc.adp import WeightedGrammar
from gramc.adp.analysis import span_order
from gramc.compiler.circuit import build_circuit
from gramc.compiler.dataflow import Dataflow
from gramc.compiler.fusion import Phase, fuse, unroll
from gramc.compiler.gauge import Gauged, gauge, no_gauge
from gramc.compiler.hints import NO_HINTS, Hints
from gramc.compiler.plan import code_count, parameters_of
from gramc.compiler.productions import by_length, flatten, has_empty_cycle, trim
from gramc.compiler.schedule import Keep, Schedule, schedule
from gramc.compiler.shapes import Kind
from gramc.compiler.splits import remove_splits
from gramc.compiler.stored import Parameters


class Lowered:
    """If `lengths_only`, values are those of any query of the same length, with no emissions."""

    def __init__(
        self, weighted: WeightedGrammar, hints: Hints = NO_HINTS, lengths_only: bool = False
    ) -> None:
        self.weighted, self.lengths_only = weighted, lengths_only
        self.codes = code_count(weighted.alphabet)
        productions = trim(flatten(weighted, hints))
        if has_empty_cycle(productions):
            span_order(weighted.grammar)  # This raises the error that names the rule.
        productions = trim(remove_splits(productions))
        circuit = build_circuit(
            by_length(productions) if lengths_only else productions, hints.start
        )
        self.flow = flow = Dataflow(circuit)
        splits = {part for part in circuit.parts if circuit.nodes[part].kind == Kind.SPLIT}
        tabled = set() if lengths_only else splits - flow.recursive_splits
        self.phases = fuse(flow, tabled, hints.whole_layers)
        self._schedules: dict[Keep, tuple[Schedule, Parameters]] = {}

    @cached_property
    def gauged(self) -> Gauged:
        return no_gauge(self.flow) if self.lengths_only else gauge(self.flow, self.weighted)

    @cached_property
    def _unrolled(self) -> list[Phase]:
        return [replace(phase, groups=unroll(self.flow, phase.groups)) for phase in self.phases]

    def scheduled(self, keep: Keep = Keep.NOTHING) -> tuple[Schedule, Parameters]:
        if keep not in self._schedules:
            steps = schedule(self.flow, self._unrolled, keep, self.lengths_only)
            parameters = parameters_of(self.flow, steps, self.gauged, self.codes)
            self._schedules[keep] = steps, parameters
        return self._schedules[keep]
