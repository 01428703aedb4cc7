"""The passes in order, from a weighted grammar to schedules and parameters."""

from gramc.adp import WeightedGrammar
from gramc.adp.analysis import span_order
from gramc.compiler.circuit import Kind, build_circuit
from gramc.compiler.dataflow import Dataflow
from gramc.compiler.fusion import fuse
from gramc.compiler.gauge import gauge, no_gauge
from gramc.compiler.plan import Parameters, code_count
from gramc.compiler.productions import Labels, by_length, flatten, has_empty_cycle, trim
from gramc.compiler.schedule import Keep, Schedule, schedule
from gramc.compiler.splits import remove_splits


class Lowered:
    """If `lengths_only`, values are those of any query of the same length, with no emissions."""

    def __init__(
        self, weighted: WeightedGrammar, labels: Labels | None = None, lengths_only: bool = False
    ) -> None:
        self.weighted, self.lengths_only = weighted, lengths_only
        self.codes = code_count(weighted.alphabet)
        productions = trim(flatten(weighted, labels))
        if has_empty_cycle(productions):
            span_order(weighted.grammar)  # This raises the error that names the rule.
        productions = trim(remove_splits(productions))
        self.flow = Dataflow(build_circuit(by_length(productions) if lengths_only else productions))
        nodes = self.flow.circuit.nodes
        splits = {part for part in self.flow.circuit.parts if nodes[part].kind == Kind.SPLIT}
        self.phases = fuse(
            self.flow, set() if lengths_only else splits - self.flow.recursive_splits
        )
        self.gauged = no_gauge(self.flow) if lengths_only else gauge(self.flow, weighted)
        self._schedules: dict[Keep, tuple[Schedule, Parameters]] = {}

    def scheduled(self, keep: Keep = Keep.NOTHING) -> tuple[Schedule, Parameters]:
        if keep not in self._schedules:
            steps = schedule(self.flow, self.phases, keep, self.lengths_only)
            self._schedules[keep] = (
                steps,
                Parameters.gather(self.flow, steps, self.gauged, self.codes),
            )
        return self._schedules[keep]
