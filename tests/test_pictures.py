"""Pictures: the layout against plain geometry, and the SVG against what it should say."""

import random
import re
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import gramc
from gramc.family.consensus import partners
from gramc.formats.pictures.junctions import PAIR
from gramc.formats.pictures.layout import lay_out
from gramc.tasks import draw
from tests.test_cli import output, refusal

SVG = "{http://www.w3.org/2000/svg}"
DISC = 0.87  # A residue's diameter, where neighbours are 1 apart.


def close_pairs(points, reach):
    """Return the numbers of all points that are within reach of each other."""
    along = (points * np.exp(0.7j)).real  # No row of a layout lies across this direction.
    order, found = np.argsort(along), [np.zeros((2, 0), int)]
    first = np.arange(len(points))
    for ahead in range(1, len(points)):
        first = first[first + ahead < len(points)]
        first = first[along[order[first + ahead]] - along[order[first]] < reach]
        if not len(first):
            break
        both = order[np.stack([first, first + ahead])]
        found.append(both[:, np.abs(points[both[0]] - points[both[1]]) < reach])
    return np.hstack(found)


def assert_no_overlaps(structure):
    """Residues are apart, and no line of backbone or bond crosses another or a residue."""
    mates = partners(structure)
    rows = lay_out(mates)
    residues = np.concatenate([row.points[row.is_residue] for row in rows])
    assert len(residues) == len(structure)
    assert not close_pairs(residues, DISC).size
    bonds = residues[np.array([x for x in enumerate(mates) if x[1] and x[0] < x[1]], int)]
    bonds = bonds.reshape(-1, 2)
    assert np.allclose(np.abs(bonds[:, 0] - bonds[:, 1]), PAIR)
    starts = np.concatenate([*(row.points[:-1] for row in rows), bonds[:, 0]])
    ends = np.concatenate([*(row.points[1:] for row in rows), bonds[:, 1]])
    assert np.abs(ends - starts).max(initial=0) < PAIR + 1e-6
    one, other = close_pairs((starts + ends) / 2, PAIR + 0.01)

    def sides(a, b):
        line = ends[a] - starts[a]
        return ((starts[b] - starts[a]) / line).imag * ((ends[b] - starts[a]) / line).imag

    assert not ((sides(one, other) < -1e-7) & (sides(other, one) < -1e-7)).any()
    # A line may touch only the residues at the two ends of its own stretch of backbone.
    for row in rows:
        points, before = row.points, np.cumsum(row.is_residue)
        for own, near in (found := close_pairs(points, 0.55)), found[::-1]:
            ahead = (before[near] - before[own])[row.is_residue[own]]
            assert np.isin(ahead, (-1, 0)).all()


def random_structure(rng, size):
    """Helices, loops and branches of any size, with lone pairs and empty hairpins."""
    longest, loose, closing = (
        rng.choice([1, 2, 8]),
        rng.choice([0, 1, 4, 30]),
        rng.uniform(0.3, 0.55),
    )
    text, opened = "", []
    while len(text) < size:
        text += "." * rng.randint(0, loose) * (rng.random() < 0.6)
        if opened and rng.random() < closing:
            text += ")" * opened.pop()
        else:
            opened.append(rng.randint(1, longest))
            text += "(" * opened[-1]
    while opened:
        text += "." * rng.randint(0, loose) * (rng.random() < 0.6) + ")" * opened.pop()
    return text + "." * rng.randint(0, loose)


def test_the_overlap_check_sees_overlaps(monkeypatch):
    monkeypatch.setattr("gramc.formats.pictures.layout.pack", lambda x, gaps: np.cumsum([0, *gaps]))
    with pytest.raises(AssertionError):
        assert_no_overlaps("((..........))" * 2)


def test_every_small_structure_is_free_of_overlaps():
    by_size = [[""]]
    for size in range(1, 9):
        by_size.append(["." + rest for rest in by_size[-1]])
        for k in range(size - 1):
            by_size[-1] += [f"({a}){b}" for a in by_size[k] for b in by_size[size - 2 - k]]
    for structure in sum(by_size[1:], []):  # noqa: RUF017
        assert_no_overlaps(structure)


@pytest.mark.parametrize("seed", range(30))
def test_random_structures_are_free_of_overlaps(seed):
    rng = random.Random(seed)
    assert_no_overlaps(random_structure(rng, rng.choice([30, 100, 300])))


EXTREMES = {
    "no pairs": "." * 10_000,
    "one helix": "(" * 5000 + ")" * 5000,
    "bulges": "(." * 3300 + ")" * 3300,
    "one loop": "(" + "." * 10_000 + ")",
    "a row": "((....))." * 1100,
    "a ring": "(" + "((....))" * 400 + ")",
    "junctions deeper than Python's stack": "(()" * 1001 + ")" * 1001,
}


@pytest.mark.parametrize("name", EXTREMES)
def test_extreme_structures_are_free_of_overlaps(name):
    assert_no_overlaps(EXTREMES[name])


def test_trna_is_a_cloverleaf_with_no_stretched_backbone():
    structure = "(((((((..((((........)))).(((((.......))))).....(((((.......))))))))))))...."
    (row,) = lay_out(partners(structure))
    at = row.points[row.is_residue]
    assert np.abs(np.diff(at)).max() < 1.8
    acceptor, d_loop, anticodon, t_loop = at[[0, 17, 34, 56]] - at[[7, 25, 44, 47]].mean()
    assert acceptor.imag < -7 < 7 < anticodon.imag
    assert d_loop.real < -7 < 7 < t_loop.real


def discs(picture):
    """Return each residue's note and style, in the order of the notes' numbers."""
    styles = {(x.fill, x.edge): x for x in vars(draw).values() if isinstance(x, draw.Disc)}
    styles = {(x.fill, x.edge): x for x in draw.CONSERVED} if "likely" in str(picture) else styles
    found = [
        (title.text, styles[group.get("fill"), group.get("stroke")])
        for group in ElementTree.fromstring(str(picture)).iter(f"{SVG}g")
        for title in group.findall(f"{SVG}circle/{SVG}title")
        if title.text
    ]
    return dict(sorted(found, key=lambda x: int(re.search(r"\d+", x[0])[0])))


def texts(picture):
    return [x.text for x in ElementTree.fromstring(str(picture)).iter(f"{SVG}text")]


@pytest.fixture(scope="module")
def model(examples):
    return gramc.build(examples / "junction.sto")


def test_conservation_is_how_often_the_model_emits_the_letter():
    rows = [f"G{'ACGU'[k % 4]}{'AAAC'[k % 4]}AC" for k in range(400)]
    model = gramc.build(consensus="<***>", rows=rows)
    shown = discs(model._repr_svg_())
    whole = [x for x in model.emit(4000, seed=1) if len(x) == 5]
    for column, note in enumerate(shown):
        share = np.mean([x[column] == model.annotation.residues[column].upper() for x in whole])
        assert int(note.split()[2]) == pytest.approx(100 * share, abs=3)
    assert draw.CONSERVED.index(shown[next(iter(shown))]) > 0
    assert list(shown.values())[1] == draw.CONSERVED[0]


def test_a_model_shows_its_letters_pairs_and_pseudoknots(model):
    picture = model.draw()
    assert Counter(x for x in texts(picture) if x in "ACGU") == Counter(
        model.annotation.residues.upper()
    )
    assert {"junction", "48 columns, 15 pairs", "10", "40"} <= set(texts(picture))
    knots = [int(x.split()[1][:-1]) for x in discs(picture) if "pseudoknot" in x]
    assert knots == [15, 16, 32, 33]


@pytest.mark.parametrize("consensus", ["", "*", "<>", "****"])
def test_the_smallest_models_are_drawn(consensus):
    assert texts(gramc.build(consensus=consensus).draw()).count("N") == len(consensus)


def test_a_sequence_shows_how_it_differs():
    rows = ["GGGGGGAAAACCCCAC"] * 3
    on = draw.Consensus(gramc.build(consensus="<<<<<<****>>>>>>", rows=rows).family)
    figure = on.with_sequence("x", "", "GGAG--AuuCA-C-CUAG")
    assert figure.caption == "8 of 16 columns match, 2 broken pairs"
    shown = discs(draw.sheet([figure]))
    assert shown["residue 2 in column 2 (G)"] == draw.MATCH  # The family's own G-A is not broken.
    assert shown["residue 3 in column 3 (G)"] == draw.KEPT
    assert shown["residue 8 in column 8 (A)"] == draw.MISMATCH
    assert shown["residue 7, inserted after column 7"] == draw.INSERTION
    assert Counter(shown.values())[draw.DELETION] == 4
    long = on.with_sequence("x", "", "GGGGGGAA" + "u" * 500 + "AACCCCAC")
    assert {"+488", "510"} <= set(texts(draw.sheet([long])))


def test_a_fragment_breaks_no_pairs(model):
    whole = model.annotation.residues.upper()
    picture = model.align({"half": whole[12:]}).draw()
    assert Counter(discs(picture).values()) == {draw.MISSING: 12, draw.MATCH: 36}
    assert texts(picture)[1].endswith("36 of 48 columns match, 0 broken pairs")


def test_a_fold_is_drawn_with_its_own_structure(model):
    rng, mates = random.Random(1), partners(model.consensus)
    sequences = ["".join(rng.choices("ACGU", k=40)) for _ in range(4)]
    folds = model.fold(sequences, semantics="trace")
    # The likeliest structure need not be the best parse's, and comes without columns.
    for fold, parses in zip(folds[:], model.best_parses(sequences, 50), strict=True):
        other = next(x.structure for x in parses if x.structure != fold.structure)
        folds.append(replace(fold, structure=other, columns=None))
    for fold in folds:
        found = re.findall(r"residue (\d+) in column (\d+)", model.draw(fold).svg)
        residues = {int(column) - 1: int(residue) - 1 for residue, column in found}
        drawn = {k: residues[mates[c]] for c, k in residues.items() if mates[c] in residues}
        assert [drawn.get(k) for k in range(40)] == partners(fold.structure)


def test_names_stay_text(model):
    name = '</text><script>"&amp;\0\udc80é'
    notes = replace(model.annotation, name=name, structure="")
    (fold,) = model.fold("GGCAC", semantics="trace")
    renamed = gramc.Model(replace(model.family, annotation=notes))
    for picture in renamed.draw(), model.draw({name: fold}), fold.draw(name):
        assert texts(picture)[0] == '</text><script>"&amp;\ufffd\ufffdé'


def test_what_cannot_be_drawn_is_said(model):
    assert texts(model.draw([None])) == ["sequence 1", "no parse"]
    (fold,) = model.fold(model.annotation.residues, semantics="trace")
    with pytest.raises(gramc.InputError, match="another model's"):
        gramc.build(consensus="<*>").draw(fold)
    with pytest.raises(gramc.InputError, match=r"model\.fold"):
        model.draw(["ACGU"])
    with pytest.raises(gramc.LimitError, match="200,000 positions"):
        model.draw([fold] * 5000)


def test_the_commands(model, examples, tmp_path):
    path, svg, fasta = tmp_path / "two.gramc", tmp_path / "out.svg", examples / "junction.fa"
    gramc.save([model, gramc.build(consensus="<***>")], path)
    assert {"junction", "consensus"} <= set(texts(output("show", path, "--svg")))
    model.save(path)
    lines = fasta.read_text().split("\n")
    named = {name[1:].split()[0]: text for name, text in zip(lines[::2], lines[1::2], strict=False)}
    alignment = model.align(named)
    assert output("align", path, fasta, "--svg", "-", "-o", "/dev/null") == alignment.draw().svg
    assert output("fold", path, fasta, "--semantics", "trace", "--svg", svg).count(">") == 4
    assert (
        svg.read_text()
        == model.draw(dict(zip(named, model.fold(named, semantics="trace"), strict=True))).svg
    )
    output("fold", "--grammar", "g6", "-", "--svg", svg, input=b">x\nGGGGAAAACCCC\n")
    assert "".join(texts(svg.read_text())[2:14]) == "GGGGAAAACCCC"

    svg.unlink()
    assert "only if -o" in refusal("fold", path, fasta, "--svg", "-")
    for command in "fold", "align":
        assert "200,000" in refusal(command, path, "-", "--svg", svg, input=b">x\nACGU\n" * 5000)
    assert not svg.exists()
