"""A grammar of the user's own, compiled with its parameters. Scores are natural logarithms."""

import copy
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gramc.adp import Algebra, Distribution, Grammar, WeightedGrammar, Weights
from gramc.adp.scoring import scoring
from gramc.alphabet import RNA, Alphabet, Floats
from gramc.compiler.lookups import Lookups
from gramc.compiler.parser import Counts, Parser, Piece, Traced
from gramc.errors import InputError, option
from gramc.tasks.queries import Inputs, Labels, Sequences, checked_logs, queries

if TYPE_CHECKING:
    from gramc.ambiguity import Report

_MOST_DRAWS = 1_000_000


@dataclass(frozen=True, eq=False)
class Derivation:
    """One parse. `gramc.adp.replay` takes its `rules`, and evaluates any algebra on it."""

    score: float  # the best parse's own; for a sample, the sequence's Inside score
    rules: NDArray[np.int32]  # their numbers, in leftmost order
    labels: NDArray[np.int32]  # for each position, a number among `label_names`
    label_names: tuple[str, ...] = field(repr=False)

    @property
    def text(self) -> str:
        """The labels' names, joined."""
        return "".join(np.array(self.label_names, object)[self.labels])


def compile(
    grammar: Grammar,
    scores: Algebra | None = None,
    alphabet: Alphabet = RNA,
    *,
    labels: Algebra | None = None,
    rule_probabilities: bool = True,
) -> "GrammarModel":
    """Compile a grammar. A GrammarError names the rule at fault.

    The functions of `scores` multiply entries of tables with their arguments' values. Without it,
    each function symbol gets a distribution over its letters. With `rule_probabilities`, each
    nonterminal also has one over its alternatives, in the table "rules".

    The functions of `labels` write a label for each letter, around their arguments' values. Without
    it, a letter's label is its function symbol.
    """
    return GrammarModel(grammar, scores, alphabet, labels, rule_probabilities)


class GrammarModel:
    """What `compile` returns. `log_weights` holds its tables, and may be changed at any time.

    Methods take one sequence or many, and return a result for each. `inputs` gives, by name, each
    `Input` and `PositionWeights` for each sequence. `labels` admits only the parses that have them.
    """

    def __init__(
        self,
        grammar: Grammar,
        scores: Algebra | None,
        alphabet: Alphabet,
        labels: Algebra | None,
        rule_probabilities: bool,
    ) -> None:
        self.grammar, self.alphabet, self._labelling = grammar, alphabet, labels
        self._scoring = scoring(grammar, alphabet, scores, labels, rule_probabilities)
        self._tables = {k: x for k, x in self._scoring.tables.items() if isinstance(x, Weights)}
        self._parsers = {False: Parser(Lookups(self._scoring))}
        self.label_names = self._scoring.label_names
        self.log_weights = {name: table.initial.copy() for name, table in self._tables.items()}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_parsers": {}}  # Loaded code cannot be pickled.

    @property
    def is_linear(self) -> bool:
        """Whether the grammar is right-linear, and so takes time linear in a sequence."""
        return self._parser(False).plan.layout == "linear"

    def weights(self, name: str) -> Floats:
        """Return a table as probabilities or weights, and not as their logarithms."""
        return np.exp(option("table", name, self.log_weights))

    def with_log_weights(self, log_weights: Mapping[str, ArrayLike]) -> "GrammarModel":
        """Return a copy with some tables replaced. Nothing is compiled again."""
        other = copy.copy(self)
        other._parsers = self._parsers
        other.log_weights = {
            name: np.array(x, dtype=float)
            for name, x in {**self.log_weights, **log_weights}.items()
        }
        other._checked_weights()
        return other

    def inside(
        self,
        sequences: Sequences,
        inputs: Inputs | None = None,
        *,
        labels: Labels | None = None,
        cpu: int | None = None,
    ) -> Floats:
        """Return the total score of each sequence's parses: Inside, or for an HMM, Forward."""
        parser, pieces = self._prepared(sequences, inputs, labels)
        return parser.inside(pieces, self._checked_weights(), cpu)

    def best(
        self,
        sequences: Sequences,
        inputs: Inputs | None = None,
        *,
        labels: Labels | None = None,
        cpu: int | None = None,
    ) -> list[Derivation]:
        """Return each sequence's best parse: CYK, or Viterbi. With no parse, it scores -inf."""
        parser, pieces = self._prepared(sequences, inputs, labels)
        none = Traced(-math.inf, np.zeros(0, np.int32), np.zeros(0, np.int32))
        found = parser.derivations(pieces, self._checked_weights(), 1, None, cpu)
        return [Derivation(*(each[0] if each else none), self.label_names) for each in found]

    def sample(
        self,
        sequences: Sequences,
        inputs: Inputs | None = None,
        *,
        count: int = 1,
        seed: int = 0,
        labels: Labels | None = None,
        cpu: int | None = None,
    ) -> list[list[Derivation]]:
        """Draw `count` parses of each sequence that has any, each as likely as its weight says."""
        if not 1 <= count <= _MOST_DRAWS:
            raise InputError(f"the number of parses must be from 1 to {_MOST_DRAWS:,}")
        parser, pieces = self._prepared(sequences, inputs, labels)
        found = parser.derivations(pieces, self._checked_weights(), count, seed, cpu)
        return [[Derivation(*x, self.label_names) for x in each] for each in found]

    def posteriors(
        self,
        sequences: Sequences,
        inputs: Inputs | None = None,
        *,
        labels: Labels | None = None,
        cpu: int | None = None,
    ) -> list[Floats]:
        """Return for each sequence the probabilities by [position, label]; zeros with no parse."""
        parser, pieces = self._prepared(sequences, inputs, labels)
        return parser.posteriors(pieces, self._checked_weights(), cpu)

    def expected_counts(
        self,
        sequences: Sequences,
        inputs: Inputs | None = None,
        *,
        labels: Labels | None = None,
        sequence_weights: ArrayLike | None = None,
        cpu: int | None = None,
    ) -> Counts:
        """Return the gradient of ``sequence_weights @ inside`` with respect to all log weights."""
        parser, pieces = self._prepared(sequences, inputs, labels)
        importance = _importance(sequence_weights, pieces)
        return parser.counts(pieces, self._checked_weights(), importance, cpu)

    def fit(
        self,
        sequences: Sequences,
        inputs: Inputs | None = None,
        *,
        labels: Labels | None = None,
        sequence_weights: ArrayLike | None = None,
        iterations: int = 100,
        tolerance: float = 1e-6,
        pseudocount: float | Mapping[str, ArrayLike] = 0.0,
        fixed: Collection[str] = (),
        cpu: int | None = None,
    ) -> list[float]:
        """Train each `Distribution` but the `fixed` by EM. Return each round's log likelihood.

        That is the likelihood before the round's update. Training stops once it changes by less
        than `tolerance` of itself. `pseudocount` is added to the count of every entry that is not
        zero already; a mapping gives each table its own, as a number or an array.
        """
        parser, pieces = self._prepared(sequences, inputs, labels)
        importance = _importance(sequence_weights, pieces)
        trained = self._distributions(fixed)
        priors = self._priors(trained, pseudocount)
        if (importance < 0).any():
            raise InputError("EM needs sequence weights from 0 up")
        history: list[float] = []
        for _ in range(iterations):
            counts = parser.counts(pieces, self._checked_weights(), importance, cpu)
            if len(lost := np.flatnonzero((counts.inside == -np.inf) & (importance > 0))):
                raise InputError(
                    f"sequence {lost[0] + 1} has no parse"
                    + " with its labels" * (labels is not None)
                )
            for name, table in trained.items():
                found = counts.tables[name] + priors[name]
                self.log_weights[name] = table.normalised(found, self.log_weights[name])
            history.append(float(importance[importance > 0] @ counts.inside[importance > 0]))
            if len(history) > 1 and abs(history[-1] - history[-2]) <= tolerance * abs(history[-1]):
                break
        return history

    def randomise(self, seed: int = 0, spread: float = 0.5, fixed: Collection[str] = ()) -> None:
        """Add normal noise to each `Distribution`'s logs, so that EM can tell states apart."""
        random, log_weights = np.random.default_rng(seed), self._checked_weights()
        for name, table in self._distributions(fixed).items():
            noisy = np.exp(log_weights[name] + random.normal(0, spread, table.shape))
            self.log_weights[name] = table.normalised(noisy, log_weights[name])

    def emit(self, count: int = 1, *, seed: int = 0) -> list[str]:
        """Draw sequences from a grammar whose weights are probabilities."""
        from gramc.tasks.generate import Generator

        generator = Generator(self._scoring, self._checked_weights(), seed)
        return [generator.sequence() for _ in range(count)]

    def count(self, length: int, cpu: int | None = None) -> int:
        """Return the exact number of parses of a sequence, if all terminals take any letter."""
        from gramc.compiler.counting import ParseCounter

        return ParseCounter(WeightedGrammar.unweighted(self.grammar)).count(length, cpu)

    def check(self, meaning: Algebra | None = None) -> "Report":
        """Check whether two parses of a sequence can have one `meaning`, by default their labels.

        If no algebra was given for either, check whether any sequence has two parses at all.
        """
        from gramc.ambiguity import check_cfg, check_semantics

        if (algebra := meaning or self._labelling) is None:
            return check_cfg(self.grammar)
        return check_semantics(self.grammar, algebra, self.alphabet.letters)

    def _parser(self, labelled: bool) -> Parser:
        if labelled not in self._parsers:
            self._parsers[labelled] = Parser(Lookups(self._scoring, labelled))
        return self._parsers[labelled]

    def _prepared(
        self, sequences: Sequences, inputs: Inputs | None, labels: Labels | None
    ) -> tuple[Parser, list[Piece]]:
        parser = self._parser(labels is not None)
        return parser, parser.pieces(queries(parser.lookups, sequences, inputs or {}, labels))

    def _checked_weights(self) -> dict[str, Floats]:
        for name in self.log_weights:
            option("table", name, self._tables)
        return {
            name: checked_logs(repr(name), self.log_weights[name], table.shape)
            for name, table in self._tables.items()
        }

    def _distributions(self, fixed: Collection[str]) -> dict[str, Distribution]:
        left_out = [option("table", x, self._tables) for x in _names(fixed)]
        return {
            name: table
            for name, table in self._tables.items()
            if isinstance(table, Distribution) and table not in left_out
        }

    def _priors(
        self, trained: Mapping[str, Distribution], pseudocount: float | Mapping[str, ArrayLike]
    ) -> dict[str, Floats]:
        given: Mapping[str, Any] = (
            pseudocount if isinstance(pseudocount, Mapping) else dict.fromkeys(trained, pseudocount)
        )
        priors, log_weights = {x: np.zeros(()) for x in trained}, self._checked_weights()
        for name, value in given.items():
            shape = option("table", name, self._tables).shape
            try:
                prior = np.broadcast_to(np.asarray(value, dtype=float), shape)
            except ValueError:
                raise InputError(f"the pseudocounts of {name!r} must fit {shape}") from None
            if not (np.isfinite(prior) & (prior >= 0)).all():
                raise InputError(f"the pseudocounts of {name!r} must be numbers from 0 up")
            priors[name] = np.where(log_weights[name] > -np.inf, prior, 0.0)
        return priors


def _names(names: Collection[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else list(names)


def _importance(weights: ArrayLike | None, pieces: list[Piece]) -> Floats:
    count = sum(len(piece.tracks.queries.batch) for piece in pieces)
    found = np.ones(count) if weights is None else np.array(weights, dtype=float, ndmin=1)
    if found.shape != (count,) or not np.isfinite(found).all():
        raise InputError(f"sequence_weights must be {count} finite numbers, one for each sequence")
    return found
