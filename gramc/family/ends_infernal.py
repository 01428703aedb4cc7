"""Infernal's own local and truncated rules, for the grammars that cm2adp makes.

A state has a nonterminal for each mode: J with both its sides, L with only its left, R with only
its right. L and R never derive the empty query. T, with neither side, is only ever an entry.
"""

from dataclasses import dataclass, field

from gramc.adp import Call, Nonterminal
from gramc.compiler.hints import Note
from gramc.family.rules import NIL, Base, Item, Option, Rules, fragment_chance, variant
from gramc.formats.hits import Cut

_MODES = "JLRT"
_ENTERED = ("pair", "mat", "matR", "bif")


@dataclass
class _Node:
    """`function` is that of its first state, or empty for a start state."""

    number: int
    function: str
    states: list[Nonterminal]
    children: list["_Node"] = field(default_factory=list)


class InfernalEnds:
    """cmalign counts a loop that ends with the query as whole and as cut. Searches count one."""

    def __init__(self, base: Base, rules: Rules, searching: bool = False) -> None:
        self.base, self.rules, self.searching = base, rules, searching
        self.nodes: list[_Node] = []
        for head, bodies in base.grammar.rules.items():
            function = bodies[0].function if bodies and isinstance(bodies[0], Call) else ""
            if not self.nodes or head.name == "S" or function in (*_ENTERED, "nil"):
                self.nodes.append(_Node(len(self.nodes), function, []))
            self.nodes[-1].states.append(head)
        node_of = {state: node for node in self.nodes for state in node.states}
        self.spans = {}
        for node in self.nodes:
            used = (x for s in node.states for o in base.options[s] for x in o.items)
            onward = {node_of[x].number for x in used if not isinstance(x, int)} - {node.number}
            node.children = [self.nodes[number] for number in sorted(onward)]
            reached = [base.spans[state] for state in node.states if state in base.spans]
            self.spans[node.number] = max(reached, key=lambda x: x[1] - x[0], default=(0, 0))
            expected = {"bif": 2, "nil": 0}.get(node.function, 1)
            if len(onward) != expected or min(onward, default=len(self.nodes)) < node.number:
                raise base.unsuitable("its nodes do not form a tree")
        # A local end's residues are shown where the last branch below it ends.
        self.shown_at: dict[int, int] = {}
        for node in reversed(self.nodes):
            below = [self.shown_at[child.number] for child in node.children]
            self.shown_at[node.number] = max(below, default=self.spans[node.number][0])
        self.entered = [node for node in self.nodes if node.function in _ENTERED]
        self.exit_probability = 0.0
        self.exiting: set[Nonterminal] = set()

    def _note(self, node: _Node, state: Nonterminal, mode: str) -> Note:
        return Note(*self.base.spans[state], layer=8 * node.number + _MODES.index(mode))

    def _states(self, node: _Node) -> list[Nonterminal]:
        return [state for state in node.states if state in self.base.spans]

    def whole(self, local: bool) -> list[tuple[int, int, float]]:
        """Add the J mode. Return the local ends."""
        eligible = [
            node
            for node in self.nodes[1:]
            if local and len(node.children) == 1 and node.children[0].function != "nil"
        ]
        self.exit_probability = self.base.setting("PEND") / (len(eligible) or 1)
        self.exiting = {node.states[0] for node in eligible}
        for node in self.nodes:
            for state in self._states(node):
                options = self._options(node, state, "J")
                self.rules.add(state, self._note(node, state, "J"), options)
        return [(*self.spans[node.children[0].number], self.exit_probability) for node in eligible]

    def _options(self, node: _Node, state: Nonterminal, mode: str) -> list[Option]:
        """Return a state's rules. Its exit, if any, comes first, and is not scaled with them."""
        options = self.base.options[state]
        if state not in self.exiting:
            return options
        note = Note(*self.spans[node.children[0].number], self._note(node, state, mode).layer)
        end = self.rules.local_end(
            variant(state, f"EL{mode}"), note, self.shown_at[node.number], self.base
        )
        items = tuple([x if isinstance(x, int) else end for x in options[0].items])
        scale = 1 / (1 + self.exit_probability)
        return [
            Option(items, self.exit_probability, options[0].bits),
            *(x._replace(probability=x.probability * scale) for x in options),
        ]

    def _begins(self) -> dict[int, float]:
        elsewhere = self.base.setting("PBEGIN")
        begins = {node.number: elsewhere / max(len(self.entered) - 1, 1) for node in self.entered}
        return begins | {1: 1 - elsewhere}

    def _entries(self, mode: str, entries: dict[int, list[Option]]) -> Nonterminal:
        """Offer each node's entries along a chain down the tree, so that no rule list is long."""

        def chain(node: _Node) -> Nonterminal:
            return Nonterminal(f"Enter.{mode}", node.number)

        for node in self.nodes:
            onward = [Option((chain(child),), 1.0) for child in node.children]
            layer = 8 * node.number + 4 + _MODES.index(mode)
            note = Note(*self.spans[node.number], layer, entry=True)
            self.rules.add(chain(node), note, entries.get(node.number, []) + onward)
        return chain(self.nodes[0])

    def local_entries(self) -> Nonterminal:
        begins = self._begins()
        return self._entries(
            "J", {k: [Option((self.nodes[k].states[0],), begins[k])] for k in begins}
        )

    def truncated(self, local: bool, only: Cut | None) -> list[Nonterminal]:
        """Add the L and R modes. Return the entries to J, L, R and T."""
        for node in self.nodes:
            for state in self._states(node):
                for mode in {None: "LR", "5'": "R", "3'": "L"}[only]:
                    self._marginal_state(node, state, mode)
        entries: dict[str, dict[int, list[Option]]] = {mode: {} for mode in _MODES}
        for node, penalties in self._penalties(local, only):
            for mode in "JLR":
                entries[mode][node.number] = [
                    Option((state if mode == "J" else variant(state, mode),), penalty)
                    for state, penalty in penalties.items()
                ]
            if node.function == "bif":
                left, right = self.base.options[node.states[0]][0].items
                both = _in_mode(left, "R"), _in_mode(right, "L")
                entries["T"][node.number] = [Option(both, penalties[node.states[0]])]
        return [self._entries(mode, entries[mode]) for mode in _MODES]

    def _penalties(
        self, local: bool, only: Cut | None
    ) -> list[tuple[_Node, dict[Nonterminal, float]]]:
        """A node is entered at its first state, or at the insert states of the node before it."""
        visits, begins, inherited, found = self.base.visits, self._begins(), {0: 0.0}, []
        intact = {None: slice(0), "5'": slice(1, 2), "3'": slice(1)}[only]
        whole = fragment_chance(self.base.columns, only)
        for parent in self.nodes:
            for node in parent.children:
                left, right = span = self.spans[node.number]
                # A fragment that keeps one end of a node cannot lie in a child that lacks it.
                total = inherited[parent.number] * (
                    span[intact] == self.spans[parent.number][intact]
                )
                if node.function in _ENTERED:
                    group = [node.states[0], *(s for s in self._states(parent) if s.name[0] == "I")]
                    shares = {s: visits[s] / (sum([visits[x] for x in group]) or 1) for s in group}
                    total += begins[node.number] * fragment_chance(right - left, only)
                    chance = total if local else whole * (span[intact] == self.spans[0][intact])
                    found.append((node, {state: chance * x for state, x in shares.items()}))
                    total *= shares[node.states[0]] if node.function == "bif" else 1
                inherited[node.number] = total
        return found

    def _marginal_state(self, node: _Node, state: Nonterminal, mode: str) -> None:
        head, note = variant(state, mode), self._note(node, state, mode)._replace(nonempty=True)
        if node.function == "nil":
            return
        if node.function == "bif":
            left, right = self.base.options[state][0].items
            kept, cut = (left, right) if mode == "L" else (right, left)
            both = (kept, _in_mode(cut, mode))[:: 1 if mode == "L" else -1]
            bodies = [both, (kept,), (_in_mode(kept, mode),)]
            self.rules.add(head, note, [Option(items, 1.0) for items in bodies])
            return

        options = self._options(node, state, mode)
        near, far = (options[0].items[k] for k in ((0, -1) if mode == "L" else (-1, 0)))
        onward = []
        for items, probability, _ in options:
            (child,) = (x for x in items if not isinstance(x, int))
            is_end = child not in self.base.options
            if child == state and isinstance(far, int):
                continue  # Insertions on the missing side do not loop.
            # The missing side may end at a residue of this state's, and then the child is whole.
            if is_end or isinstance(far, int):
                onward.append(Option((child,), probability))
            if not is_end:
                onward.append(Option((_in_mode(child, mode),), probability))
        if not isinstance(near, int):
            self.rules.add(head, note, onward)
            return
        bits = options[0].bits
        if isinstance(far, int):
            bits = self.base.marginal(bits, "LR".index(mode))
        # The last residue pays no transition.
        rest = self.rules.add(variant(state, f"rest{mode}"), note, onward)
        is_whole = self.searching and mode == "L" and node.children[0].function == "nil"
        endings = (rest,) if is_whole else (rest, NIL)
        bodies = [(near, x) if mode == "L" else (x, near) for x in endings]
        self.rules.add(head, note, [Option(items, 1.0, bits) for items in bodies])


def _in_mode(item: Item, mode: str) -> Nonterminal:
    assert isinstance(item, Nonterminal)
    return variant(item, mode)
