"""Markov backgrounds, against definitions written out on strings."""

import gzip
import io
import json
import math
import pickle
import statistics
import tracemalloc
from collections import Counter
from itertools import product
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gramc
from gramc.alphabet import RNA
from gramc.backgrounds import Background, background
from gramc.family import words
from gramc.formats import fasta
from tests.test_cli import output, refusal

MEMBERS = dict(RNA.degenerate) | {residue: residue for residue in "ACGU"}
SEQUENCES = st.lists(st.text("AAACCGGUUNR", max_size=40), max_size=5).map(lambda x: [*x, "GA"])


def every_word(length):
    return ["".join(word) for word in product("ACGU", repeat=length)]


def opposite(text):
    return text[::-1].translate(str.maketrans("ACGU", "UGCA"))


def counted(sequences, length):
    seen = Counter(x[k : k + length] for x in sequences for k in range(len(x) - length + 1))
    return {word: seen[word] for word in every_word(length)}


def chance(chain, before, residue):
    context = before[max(len(before) - chain.order, 0) :]
    while set(context) - set("ACGU"):
        context = context[1:]
    row = int("0" + context.translate(str.maketrans("ACGU", "0123")), 4)
    return chain.probabilities[len(context)][row, "ACGU".index(residue)]


def slow_bits(chain, text):
    return [
        statistics.mean(math.log2(chance(chain, text[:k], x)) for x in MEMBERS[letter])
        for k, letter in enumerate(text)
    ]


def genome(length, seed=1, shares=(0.4, 0.1, 0.2, 0.3)):
    return RNA.decode(np.random.default_rng(seed).choice(4, length, p=shares))


@settings(max_examples=60)
@given(SEQUENCES, st.integers(0, 4), st.integers(6, 30), st.integers(1, 30))
def test_words_are_counted_within_records_and_between_unknowns(sequences, order, chunk, read):
    text = "".join(f">s\n{x[:7]}\n{x[7:].lower().replace('u', 't')}\n" for x in sequences)
    with mock.patch.object(words, "_CHUNK", chunk), mock.patch.object(fasta, "_CHUNK", read):
        chain = background(sequences, order=order)
        assert background(io.StringIO(text), order=order) == chain
    for length, row in enumerate(chain.counts, start=1):
        assert row.tolist() == list(counted(sequences, length).values())


@settings(max_examples=40)
@given(SEQUENCES, st.sampled_from([0, 1, 2, 3, 5, 8]), st.booleans(), st.integers(1, 30))
def test_each_residue_is_scored_in_the_context_that_it_has(sequences, order, symmetric, chunk):
    chain, batch = background(sequences, order=order, symmetric=symmetric), RNA.encode(sequences)
    with mock.patch.object(words, "_CHUNK", chunk):
        bits = chain.residue_bits(batch.codes, batch.offsets)
    assert bits == pytest.approx([x for text in sequences for x in slow_bits(chain, text)])
    assert chain.summary()["bits_per_base"] == pytest.approx(-bits[batch.codes < 4].mean())


def test_probabilities_follow_counts_and_fall_back_on_lower_orders():
    chain = background("ACG" * 3000, order=3)
    assert chance(chain, "GAC", "G") > 0.999
    assert chance(chain, "UUC", "G") > 0.99  # Only the last residue of this context was seen.
    assert chance(chain, "U", "G") == pytest.approx(1 / 3, abs=0.01)
    for table in chain.probabilities:
        assert table.min() > 1e-7
        assert table.sum(axis=1) == pytest.approx(1)


def test_an_order_beyond_the_data_does_little_harm():
    unseen = RNA.encode([genome(20_000, seed=2)]).codes
    die, chain = (background(genome(20_000), order=k).residue_bits(unseen).mean() for k in (0, 8))
    assert chain > die - 0.04


def test_a_symmetric_chain_is_that_of_both_strands():
    text = genome(20_000)
    chain, both = background(text, symmetric=True), background([text, opposite(text)])
    assert np.concatenate(chain.probabilities) == pytest.approx(np.concatenate(both.probabilities))
    one, other = (sum(slow_bits(chain, x)) for x in (text[:100], opposite(text[:100])))
    assert one == pytest.approx(other, abs=0.05)
    assert chain.summary()["strand_correlation"] == background(text).summary()["strand_correlation"]


def test_the_report_follows_its_definitions():
    text = genome(3000)
    for length, row in enumerate(background(text, order=3).summary()["orders"], start=1):
        seen = counted([text], length)
        pairs = [(seen[word], seen[opposite(word)]) for word in seen]
        assert row["strand_correlation"] == pytest.approx(np.corrcoef(pairs, rowvar=False)[0, 1])
        difference = sum(abs(a - b) for a, b in pairs) / 2 / row["words"]
        assert row["strand_difference"] == pytest.approx(difference)
        if length > 1:
            starts, ends = counted([text[:-1]], length - 1), counted([text[1:]], length - 1)
            cores = counted([text[1:-1]], length - 2) if length > 2 else {"": len(text) - 1}
            ratio = {w: n * cores[w[1:-1]] / starts[w[:-1]] / ends[w[1:]] for w, n in seen.items()}
            pairs = [(ratio[w], ratio[opposite(w)]) for w in seen if w != opposite(w)]
            residual = np.corrcoef(pairs, rowvar=False)[0, 1]
            assert row["residual_correlation"] == pytest.approx(residual)


def test_residual_symmetry_is_only_what_lower_orders_do_not_explain():
    text = genome(200_000, shares=(0.4, 0.1, 0.1, 0.4))
    dice = background(text, order=4).summary()
    assert dice["strand_correlation"] > 0.99
    assert abs(dice["residual_correlation"]) < 0.25
    assert background([text, opposite(text)], order=4).summary()["residual_correlation"] > 0.999


def test_figures_without_enough_words_are_undefined():
    first, _, last = background(["AC", "GU"]).summary()["orders"]
    assert (first["strand_correlation"], first["strand_difference"]) == (None, 0)
    assert (last["words"], last["strand_correlation"], last["bits_per_base"] < 2) == (0, None, True)


@pytest.mark.parametrize("order", [0, 1, 3, 8])
def test_draws_invert_the_chains_distribution(order, monkeypatch):
    monkeypatch.setattr("gramc.compiler.walks._DRAWS", 37)
    chain, text = background(genome(500), order=order), ""
    for draw in np.random.default_rng(5).random(400):
        bounds = np.cumsum([chance(chain, text, residue) for residue in "ACG"])
        text += "ACGU"[int((draw >= bounds).sum())]
    assert RNA.decode(chain.draw(400, 5)) == text
    assert len(chain.draw(0)) == 0


def test_a_long_record_is_never_held(tmp_path):
    (path := tmp_path / "long.fa").write_text(">one line\n" + "ACGGT" * 2_000_000)
    tracemalloc.start()
    chain = background(path, order=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert chain.counts[1].sum() == 10_000_000 - 1
    assert peak < 5_000_000


def test_a_background_is_a_value(tmp_path):
    chain = background(genome(300), order=3, symmetric=True)
    chain.save(tmp_path / "chain.json.gz")
    drawn = chain.draw(20, 1).tolist()
    for copy in Background.load(tmp_path / "chain.json.gz"), pickle.loads(pickle.dumps(chain)):
        assert (copy, copy.key, copy.draw(20, 1).tolist()) == (chain, chain.key, drawn)
        with pytest.raises(ValueError, match="read-only"):
            copy.counts[0][0] = 1
    assert len({chain, Background(chain.counts), Background(chain.counts[:-1], True)}) == 3


GOOD = {"format": "gramc background", "version": 1, "order": 0, "symmetric": False}
GOOD["counts"] = [[1, 2, 3, 4]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "gramc"}, "not a file from"),
        ({"version": 2}, "needs a newer gramc"),
        ({"symmetric": "no"}, "missing or damaged"),
        ({"order": 1}, "needs 2 lists"),
        ({"order": -1, "counts": []}, "from 0 to 8"),
        *(({"counts": [[1, 2, 3, x]]}, "whole counts") for x in (-1, 0.5, "4", None, 10**30, [])),
        ({"counts": [[1, 2, 3]]}, "need 4 counts"),
        ({"counts": [[0, 0, 0, 0]]}, "no A, C"),
        ({"order": 1, "counts": [[1, 2, 3, 4], [1] * 16]}, "more often than a part"),
    ],
)
def test_damaged_files_are_refused(change, message):
    with pytest.raises(gramc.InputError, match=f"^input: .*{message}"):
        Background.load(io.StringIO(json.dumps(GOOD | change)))


def test_cut_files_are_refused():
    text = json.dumps(GOOD)
    assert Background.load(io.StringIO(text)).order == 0
    for end in range(len(text)):
        with pytest.raises(gramc.InputError, match=r"cut short|found nothing"):
            Background.load(io.StringIO(text[:end]))


@pytest.mark.parametrize("order", [-1, 9, 1.5, "2"])
def test_other_orders_are_refused(order):
    with pytest.raises(gramc.InputError, match="from 0 to 8"):
        background("ACGU", order=order)


def test_scores_are_odds_against_the_background(examples):
    model, chain = gramc.build(examples / "junction.sto"), background(genome(2000), order=2)
    member = model.emit(1, seed=1)[0]
    sequences = ["", member, "", member[:9] + "NR" + member[11:], ""]
    moved = [-2 * len(text) - sum(slow_bits(chain, text)) for text in sequences]
    expected = model.score(sequences) + moved
    assert model.score(sequences, background=chain) == pytest.approx(expected)
    assert len(model.score([], background=chain)) == 0


def test_a_models_own_composition_changes_no_score():
    own = Background([[4_000_000, 1_000_000, 2_000_000, 3_000_000]])
    batch = RNA.encode([RNA.letters, "AAAA"])
    assert own.corrections(batch, np.array([0.4, 0.1, 0.2, 0.3])) == pytest.approx(0, abs=1e-4)


def test_the_commands(examples, tmp_path):
    text, saved, model = genome(5000), tmp_path / "my background", tmp_path / "model"
    packed = gzip.compress(f">g\n{text}\n".encode())
    facts = output("background", "-", "--order", 3, "--json", "-o", saved, input=packed)
    chain = background(text, order=3)
    assert (json.loads(facts), Background.load(saved)) == (chain.summary(), chain)
    report = output("background", "-", "--symmetric", input=packed)
    assert "order 2, both strands" in report
    assert report.splitlines()[-1].split()[:2] == ["2", "4,998"]
    assert output("background", "-", "--order", 3, "-o", "-", input=packed) == saved.read_text()

    gramc.build(examples / "junction.sto").save(model)
    sequences = examples / "junction.fa"
    table = output("score", model, sequences, "--background", saved).splitlines()[1:]
    bits = gramc.load(model).score(sequences.read_text().split("\n")[1::2], background=saved)
    assert [float(line.split()[2]) for line in table] == pytest.approx(bits, abs=1e-3)
    assert "found '>member" in refusal("score", model, sequences, "--background", sequences)
    assert "replace an input" in refusal("score", model, "-", "--background", saved, "-o", saved)
    assert "standard input: there is no A" in refusal("background", "-", input=b">n\nNNN\n")
