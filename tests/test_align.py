"""Outside and alignment against enumeration, the exact kernels, and themselves."""

import io
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from Bio import AlignIO
from generators import damaged, random_consensus, random_sequence, random_weights

import gramc
from gramc.adp import Evaluation, evaluate, identity
from gramc.alphabet import RNA
from gramc.compiler import targets
from gramc.family import consensus
from gramc.family.configure import configure
from gramc.formats.hits import KINDS, MATCHED
from gramc.tasks.align import Aligner, AlignOptions
from gramc.tasks.plans import Plans
from gramc.tasks.posteriors import column_posteriors

HAIRPINS = Path(__file__).parent / "data" / "hairpins.cm"
CONFIGURATIONS = [(False, False), (True, False), (False, True), (True, True)]


class Labelled(Evaluation):
    """Each candidate's bits, the labels of its residues, and its rules."""

    h = staticmethod(identity)

    def __init__(self, configured):
        self.scores, self.labels = configured.weighted.algebra(), configured.hints.labels

    def apply(self, rule, body, leaves):
        own = iter(self.labels[rule])
        bits = self.scores.apply(rule, body, [x if isinstance(x, str) else x[0] for x in leaves])
        labels = [y for x in leaves for y in ([next(own)] if isinstance(x, str) else x[1])]
        return bits, labels, [rule] + [y for x in leaves if not isinstance(x, str) for y in x[2]]


def candidates(model, local, trunc, query):
    configured = configure(model.family, local, trunc)
    found = evaluate(configured.weighted.grammar, Labelled(configured), query)
    return [x for x in found if x[0] > -np.inf], configured


def small_model(seed):
    rng = np.random.default_rng(seed)
    structure = ["<*><>", "*<<*>>", "<*>*"][seed] if seed < 3 else random_consensus(rng, 5)
    rows = [random_sequence(rng, len(structure)) for _ in range(2)]
    return gramc.build(
        consensus=structure, rows=rows, semantics=["trace", "alignment"][seed % 4 == 3]
    )


def enumerated_posteriors(found, columns):
    shares = np.exp2([bits for bits, _, _ in found])
    expected = np.zeros((len(found[0][1]), columns + 1))
    for share, (_, labels, _) in zip(shares / shares.sum(), found, strict=True):
        for position, label in enumerate(labels):
            expected[position, label // KINDS * (label % KINDS == MATCHED)] += share
    return expected


@pytest.mark.parametrize(("local", "trunc"), CONFIGURATIONS)
@pytest.mark.parametrize("seed", range(4))
def test_posteriors_and_scores_equal_enumeration(seed, local, trunc):
    model = small_model(seed)
    for query in "G", "ANC", "GCAUG":
        found, _ = candidates(model, local, trunc, query)
        scores = np.array([bits for bits, _, _ in found])
        options = {"local": local, "trunc": trunc}
        assert model.score(query, **options) == pytest.approx(scores.max(), abs=1e-4)
        total = np.log2(np.exp2(scores).sum())
        assert model.score(query, algebra="inside", **options) == pytest.approx(total, abs=1e-4)
        (posteriors,) = model.posteriors(query, **options)
        np.testing.assert_allclose(
            posteriors, enumerated_posteriors(found, len(model.consensus)), atol=1e-9
        )


@pytest.mark.parametrize("instructions", ["scalar", "portable", "avx2", "avx512"])
def test_every_instruction_set_aligns_alike(instructions, examples):
    if instructions not in targets.instruction_sets():
        pytest.skip(f"this machine cannot run {instructions}")
    model = gramc.load(HAIRPINS)
    aligner = Aligner(Plans.of(model.family).alignment(True, False), instructions)
    (posteriors,) = column_posteriors(aligner, RNA.encode(["GAC"]))
    found, _ = candidates(model, True, False, "GAC")
    np.testing.assert_allclose(posteriors, enumerated_posteriors(found, 11), atol=1e-9)

    rng = np.random.default_rng(0)
    batch = RNA.encode([random_sequence(rng, n, 0.1) for n in (0, 1, 7, 8, 9, 16, 17, 40)])
    exact = model.score(batch, algebra="inside", local=True)
    for banded in False, True:
        (aligned,) = aligner.align([batch], AlignOptions(True, False, banded=banded), 1)
        np.testing.assert_allclose(aligned.bits, exact, atol=0.02 if banded else 1e-4)


def test_expected_counts_equal_enumeration():
    rng = np.random.default_rng(0)
    family = gramc.build(consensus="*<><*>").family
    shuffled = gramc.Model(
        replace(family, weighted=random_weights(rng, family.weighted.grammar, 0))
    )
    for model, query in (shuffled, "GCAU"), (gramc.load(HAIRPINS), "GAC"):
        found, _ = candidates(model, False, False, query)
        shares, rules = np.exp2([x[0] for x in found]), len(model.grammar.numbered)
        uses = np.array([np.bincount(x[2], minlength=rules + 2)[:rules] for x in found])
        np.testing.assert_allclose(
            model.expected_counts(query)[0], shares @ uses / shares.sum(), atol=1e-9
        )


@pytest.mark.parametrize(("local", "trunc"), CONFIGURATIONS[1:])
@pytest.mark.parametrize("seed", [0, 1, 2, 4, 5, 6])
def test_transforms_add_no_ambiguity_beyond_the_choice_of_ends(seed, local, trunc):
    """With its ends, the columns that a parse matches and its local ends are all of its trace."""
    found, configured = candidates(small_model(seed), local, trunc, "GCAU")
    heads = [rule.head for rule in configured.weighted.grammar.numbered]
    meanings = Counter(
        (
            tuple(heads[rule] for rule in rules if heads[rule].name == "Enter"),
            tuple(heads[rule] for rule in rules if heads[rule].name == "EL"),
            tuple(label if label % KINDS == MATCHED else 0 for label in labels),
        )
        for _, labels, rules in found
    )
    assert len(meanings) > 30
    assert set(meanings.values()) == {1}


def test_optimal_accuracy_and_samples_equal_enumeration():
    model, query = small_model(0), "GCAUG"
    found, _ = candidates(model, False, True, query)
    shares = np.exp2([bits for bits, _, _ in found])
    by_labels, by_residue = Counter(), Counter()
    for share, (_, labels, _) in zip(shares / shares.sum(), found, strict=True):
        by_labels[tuple(labels)] += share
        by_residue.update(dict.fromkeys(enumerate(labels), share))
    aligner, options = model.aligner(False, True), AlignOptions(False, True, banded=False)
    (aligned,) = aligner.align([RNA.encode([query])], options, 1)
    confidence = [by_residue[x] for x in enumerate(aligned.labels.tolist())]
    np.testing.assert_allclose(aligned.confidence, confidence, atol=1e-5)
    best = max(sum(by_residue[x] for x in enumerate(labels)) for labels in by_labels)
    assert sum(confidence) == pytest.approx(best, abs=1e-5)

    parts = aligner.align([RNA.encode([query] * 4000)], replace(options, method="sample"), 2)
    drawn = Counter(tuple(x) for part in parts for x in part.labels.reshape(-1, 5).tolist())
    for labels, share in by_labels.most_common(5):
        assert abs(drawn[labels] - 4000 * share) < 5 * np.sqrt(4000 * share)


@pytest.fixture(scope="module")
def junction(examples):
    model, rng = gramc.build(examples / "junction.sto"), np.random.default_rng(0)
    members = model.emit(12, seed=1)
    sequences = members + [damaged(rng, x) for x in members] + [x[9:35] for x in members[:4]]
    long_insert = members[0][:14] + random_sequence(rng, 300) + members[0][14:]
    return model, [*sequences, "", "A", "N" * 30, long_insert, random_sequence(rng, 200, 0.1)]


@pytest.mark.parametrize("method", ["optacc", "cyk", "sample"])
@pytest.mark.parametrize(("local", "trunc"), CONFIGURATIONS)
def test_rows_are_their_sequences_whatever_the_threads_and_memory(junction, local, trunc, method):
    model, sequences = junction
    options = {"local": local, "trunc": trunc, "method": method}
    alignment = model.align(sequences, cpu=1, **options)
    assert [row.upper().replace("-", "").replace(".", "") for row in alignment.rows] == sequences
    assert {len(row) for row in alignment.rows} == {len(alignment.structure)}
    assert all(result.bits > -np.inf for result in alignment.results)
    recomputed = model.align(sequences, cpu=3, mxsize=0.001, fixedtau=True, **options)
    assert str(recomputed) == str(alignment)


@pytest.mark.parametrize(("local", "trunc"), CONFIGURATIONS)
def test_bands_lose_little_and_no_bands_nothing(junction, local, trunc):
    model, sequences = junction
    for method, algebra in ("optacc", "inside"), ("cyk", "cyk"):
        exact = model.score(sequences, algebra=algebra, local=local, trunc=trunc)
        for banded in False, True:
            alignment = model.align(
                sequences, local=local, trunc=trunc, method=method, banded=banded
            )
            loss = exact - [result.bits for result in alignment.results]
            assert loss.min() > -1e-3
            assert (loss[:12] if banded else loss).max() < 2e-3


def test_odds_that_leave_the_range_of_float64():
    model, query = gramc.build(consensus="<<**>>", prototype="g5"), "GC" + "A" * 1150 + "GC"
    (result,) = model.align(query, local=False, trunc=False, banded=False).results
    assert result.bits == pytest.approx(model.score(query, algebra="inside")[0], abs=1e-3)
    assert result.bits < -1100


def test_formats(junction):
    model, sequences = junction
    named = {f"s {k}": text for k, text in enumerate(sequences)}
    alignment = model.align(named)
    for kind in "stockholm", "pfam":
        read = AlignIO.read(io.StringIO(alignment.text(kind)), "stockholm")
        assert (
            [record.id for record in read]
            == alignment.names
            == [f"s_{k}" for k in range(len(named))]
        )
        assert [str(record.seq) for record in read] == [x.replace(".", "-") for x in alignment.rows]
        assert read.column_annotations["secondary_structure"] == alignment.structure
    assert alignment.text().count("#=GC RF") == -(-len(alignment.structure) // 200) > 1
    assert [
        str(x.seq) for x in AlignIO.read(io.StringIO(alignment.text("afa")), "fasta")
    ] == alignment.rows
    a3m = alignment.text("a3m", dna=True).split("\n")[1::2]
    assert a3m == [x.replace(".", "").replace("U", "T").replace("u", "t") for x in alignment.rows]
    assert "".join(alignment.text("a2m").split()) == "".join(alignment.text("a3m").split())
    columns = alignment.text("a3m", match_only=True).split("\n")[1::2]
    assert columns == [
        "".join(filter(lambda x: x.isupper() or x == "-", row)) for row in alignment.rows
    ]
    kept = "".join(
        x for x, y in zip(alignment.structure, alignment.reference, strict=True) if y not in ".~"
    )
    assert kept == "((((((,,<<<<__AA__>>>>,,,<<<<<_aa___>>>>>,))))))"


def test_full_wuss():
    assert consensus.wuss(".((.(.).)..(((.)(.))(.))).") == ":{<-<_>->,,[(<_><_>)<_>]}:"


def test_truncation_and_strand_are_reported(junction):
    model, _ = junction
    member = RNA.texts(RNA.encode([model.annotation.residues]))[0]
    turned = RNA.texts(RNA.reverse_complement(RNA.encode([member])))[0]
    results = model.align([member, member[:30], member[18:], member[9:40], turned]).results
    assert [x.truncation for x in results[:4]] == ["no", "3'", "5'", "5'&3'"]
    assert [(x.first_column, x.last_column) for x in results[:4]] == [
        (1, 48),
        (1, 30),
        (19, 48),
        (10, 40),
    ]
    assert [x.other_strand for x in results] == [False] * 4 + [True]
    assert RNA.texts(RNA.reverse_complement(RNA.encode(["ACRN", "", "HKU"]))) == ["NYGU", "", "AMD"]


def test_the_seed_can_be_included(junction, examples):
    model, sequences = junction
    alignment = model.align(sequences[:2], mapali=examples / "junction.sto", mapstr=True)
    seed = AlignIO.read(examples / "junction.sto", "stockholm")
    assert alignment.names == [record.id for record in seed] + ["1", "2"]
    columns = [[str(x.seq)[k - 1] for k in model.annotation.seed_columns] for x in seed]
    assert alignment.text("a3m", match_only=True).split("\n")[1:24:2] == list(map("".join, columns))
    assert [name for name, *_ in alignment.insertions()] == alignment.names
    with pytest.raises(gramc.InputError, match="not the alignment that hairpins was built from"):
        gramc.load(HAIRPINS).align("ACGU", mapali=examples / "junction.sto")


@pytest.mark.parametrize("structure", ["", "*", "<>", "****"])
def test_the_smallest_models(structure):
    for local, trunc in CONFIGURATIONS:
        alignment = gramc.build(consensus=structure).align(
            ["", "GC", "A" * 30], local=local, trunc=trunc
        )
        assert [sum(map(str.isalpha, row)) for row in alignment.rows] == [0, 2, 30]
    assert gramc.build(consensus=structure).align([]).rows == []


def test_a_short_poor_fit_is_not_left_to_the_bands(examples):
    model, query = (
        gramc.build(examples / "junction.sto", semantics="alignment"),
        "GGGACCUAGCCCGACCCAGGUGCC",
    )
    (result,) = model.align(query, local=False).results
    assert result.bits == pytest.approx(
        model.score(query, algebra="inside", trunc=True)[0], abs=1e-3
    )
