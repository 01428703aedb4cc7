import bz2
import gzip
import io
import json
import lzma
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gramc
from gramc import alphabet
from gramc.alphabet import RNA
from gramc.formats import fasta
from gramc.formats.output import writing

DATA = Path(__file__).parent / "data"
QUERIES = ["GGCAUAGCC", "", "ACGUNACGU"]


def records(source):
    blocks = list(fasta.read_fasta(source))
    return [pair for x in blocks for pair in zip(x.names, RNA.texts(x.sequences), strict=True)]


def stored(model, tmp_path):
    model.save(tmp_path / "model.gramc")
    return (tmp_path / "model.gramc").read_text()


AS_SAVED = {
    "crlf": lambda x: x.replace(b"\n", b"\r\n"),
    "cr": lambda x: x.replace(b"\n", b"\r"),
    "byte-order mark": lambda x: b"\xef\xbb\xbf" + x,
    "blank lines": lambda x: b"\n" + x.replace(b"\n", b"\n\n"),
    "trailing spaces": lambda x: x.replace(b"\n", b" \t\n"),
    "no final newline": bytes.rstrip,
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
}


@pytest.mark.parametrize("change", AS_SAVED.values(), ids=AS_SAVED)
def test_files_as_people_save_them(examples, tmp_path, change):
    def changed(path):
        (tmp_path / "a copy").write_bytes(change(path.read_bytes()))
        return tmp_path / "a copy"

    assert records(changed(examples / "junction.fa")) == records(examples / "junction.fa")
    for path in examples / "junction.sto", DATA / "version1.gramc", DATA / "hairpins.cm":
        clean, saved = gramc.build(path), gramc.build(changed(path))
        assert saved.summary() == clean.summary()
        assert (saved.score(QUERIES) == clean.score(QUERIES)).all()


def test_sequences_as_people_type_them():
    text = ">a first\nac-gt..\n  AC GU\n>a\n\n> é  x\nrynX\n"
    assert records(io.StringIO(text)) == [("a", "ACGUACGU"), ("a", ""), ("é", "RYNN")]
    assert records(io.StringIO("")) == []


@given(st.lists(st.text("ACGU", max_size=130), max_size=6), st.integers(1, 40))
def test_fasta_is_the_same_in_any_block_size(sequences, block):
    expected = [(f"s{k}", sequence) for k, sequence in enumerate(sequences)]
    text = "".join(fasta.fasta_text(*record) for record in expected)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fasta, "_BLOCK", block)
        patch.setattr(fasta, "_CHUNK", block)
        assert records(io.StringIO(text)) == expected
        with pytest.raises(gramc.InputError, match=f"line {text.count(chr(10)) + 3}: '!'"):
            records(io.StringIO(text + ">bad\nAC\nG!\n"))


def outcome(data):
    try:
        blocks = list(fasta.read_fasta(io.BytesIO(data)))
    except gramc.InputError as error:
        return str(error)
    return [
        record
        for x in blocks
        for record in zip(x.names, x.descriptions, RNA.texts(x.sequences), strict=True)
    ]


FASTA_PARTS = [*["\n>x ", "\n \t>y", "\n", "\r", "\r\n", " ", "ACGU", "n-"] * 4, ">", "é", "\f"]


@settings(max_examples=300)
@given(
    st.sampled_from(["", ">a\n", "\ufeff>b é\r\n"]),
    st.lists(st.sampled_from(FASTA_PARTS), max_size=15),
    st.integers(1, 20),
    st.integers(1, 20),
)
def test_untidy_fasta_and_its_mistakes_do_not_depend_on_blocks(start, parts, chunk, block):
    data = (start + "".join(parts)).encode()
    expected = outcome(data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fasta, "_CHUNK", chunk)
        patch.setattr(fasta, "_BLOCK", block)
        assert outcome(data) == expected


@pytest.mark.parametrize("line_end", ["", "\r\n"])
def test_a_chromosome_is_held_once(tmp_path, line_end):
    (tmp_path / "long.fa").write_text(">long\n" + ("ACGTN" * 16 + line_end) * 100_000)
    tracemalloc.start()
    try:
        (block,) = fasta.read_fasta(tmp_path / "long.fa")
        reading = tracemalloc.get_traced_memory()[1]
        turned = RNA.reverse_complement(block.sequences)
        turning = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert turned.lengths.tolist() == [8_000_000]
    assert reading < 1.3 * 8_000_000
    assert turning < 2.3 * 8_000_000


@given(
    st.lists(st.text(RNA.letters, max_size=30) | st.text("ACGU"), max_size=6), st.integers(1, 40)
)
def test_reverse_complements_in_any_chunk_size(sequences, chunk):
    opposite = str.maketrans("ACGURYMKHBVD", "UGCAYRKMDVBH")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(alphabet, "_CHUNK", chunk)
        turned = RNA.reverse_complement(RNA.encode(sequences))
    assert RNA.texts(turned) == [sequence[::-1].translate(opposite) for sequence in sequences]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nACGU\n", "line 2: expected a FASTA header"),
        (">a\nACGU\n>p\nMKV\nLLE\n", "line 5: 'L' is not .* protein"),
        (">a\nAC\n>\nGU\n", "line 3: the header has no name"),
        (">a\nA!\n>\nGU\n>b\n", "line 2: '!' is not"),
        ("@read\nACGU\n+\nIIII\n", "line 1: expected a FASTA header"),
    ],
)
def test_mistakes_in_fasta(text, message):
    with pytest.raises(gramc.InputError, match=message):
        records(io.StringIO(text))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_cut_compressed_files_are_errors(examples, tmp_path, compress):
    whole = compress((examples / "junction.fa").read_bytes())
    for size in range(8, len(whole), 7):
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(gramc.InputError, match=r"cut: the compressed data is"):
            records(tmp_path / "cut")


def test_cut_models_and_seeds_are_errors(examples):
    for path in examples / "junction.sto", DATA / "version1.gramc", DATA / "hairpins.cm":
        text = path.read_text().rstrip()
        for size in [*range(0, len(text), 37), len(text) - 1]:
            with pytest.raises(gramc.InputError):
                gramc.build(io.StringIO(text[:size]))


def test_interleaved_stockholm_with_duplicate_names(tmp_path):
    flat = "# STOCKHOLM 1.0\na GGA-CC\nb GCAUGC\nc CGA-CG\n#=GC SS_cons <<..>>\n//\n"
    blocks = (
        "# STOCKHOLM 1.0\n#=GS x DE one\n\nx GGA\nx GCA\ny CGA\n#=GR y PP ***\n#=GC SS_cons <<.\n\n"
        "x -cc\nx tgc\ny .cg\n#=GR y PP .**\n#=GC SS_cons .>>\n//\n"
    )
    models = [stored(gramc.build(io.StringIO(text)), tmp_path) for text in (flat, blocks)]
    assert models[0] == models[1]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a ACGU\nb ACG\n#=GC SS_cons <..>\n//", "line 3: the alignment is ragged: b has 3"),
        ("a ACGU\nb ACGU\n#=GC SS_cons <.>\n//", "line 4: .*ragged: #=GC SS_cons has 3"),
        ("a ACGU\n#=GC SS_cons <..<\n//", "line 3: consensus column 4: '<' has no partner"),
        ("a MKEL\n#=GC SS_cons ....\n//", "line 2: 'E' .* protein"),
        ("#=GC SS_cons ....\n//", "line 1: the alignment has no sequences"),
        ("a ----\n#=GC SS_cons ....\n//", "no residues"),
        ("a A\n#=GC SS_cons .\n# STOCKHOLM 1.0\n//", "line 4: a new alignment starts"),
    ],
)
def test_mistakes_in_stockholm(body, message):
    with pytest.raises(gramc.InputError, match=message):
        gramc.build(io.StringIO("# STOCKHOLM 1.0\n" + body))


def test_version_1_files_open_whole(tmp_path):
    model = gramc.load(DATA / "version1.gramc")
    assert stored(model, tmp_path) == (DATA / "version1.gramc").read_text()
    source = gramc.load(DATA / "hairpins.cm")
    np.testing.assert_allclose(model.score(QUERIES), source.score(QUERIES), atol=1e-5)


def test_models_survive_saving_and_pickling(examples, tmp_path):
    model = gramc.build(examples / "junction.sto")
    scores = model.score(QUERIES)
    for copy in gramc.load(io.StringIO(stored(model, tmp_path))), pickle.loads(pickle.dumps(model)):
        assert (copy.grammar, copy.annotation) == (model.grammar, model.annotation)
        assert (copy.score(QUERIES) == scores).all()


def test_a_newer_format_is_named():
    with pytest.raises(gramc.InputError, match="version 2 needs a newer gramc"):
        gramc.load(io.StringIO('{"format": "gramc", "version": 2}'))


@pytest.mark.parametrize(
    ("function", "field", "value", "message"),
    [
        ("pair", 3, [6, 2], "a rule of MP_9 does not cover its columns in order"),
        ("bif", 2, [27, 16], "does not cover its columns in order"),
        ("gap", 4, 2000, "score is beyond any probability"),
    ],
)
def test_rules_that_no_model_has(function, field, value, message):
    document = json.loads((DATA / "version1.gramc").read_text())
    rules = document["models"][0]["rules"]
    next(rule for rule in rules if rule[1] == function)[field] = value
    with pytest.raises(gramc.InputError, match=message):
        gramc.load(io.StringIO(json.dumps(document))).align(QUERIES)


def test_a_profile_whose_moves_are_no_distribution():
    text = (DATA / "hairpins.cm").read_text().replace("3.95124  1.46634", "0  1.46634", 1)
    with pytest.raises(gramc.InputError, match="filter profile is damaged"):
        gramc.load(io.StringIO(text)).search(QUERIES)


def test_output_appears_only_when_complete(tmp_path):
    path = tmp_path / "out.gz"
    path.write_bytes(b"old")
    path.chmod(0o600)

    def write(interrupted):
        with writing(path) as file:
            file.write("new")
            assert path.read_bytes() == b"old"
            if interrupted:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write(True)
    assert list(tmp_path.iterdir()) == [path]
    write(False)
    assert gzip.decompress(path.read_bytes()) == b"new"
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("sequences", [b"ACGU", [None], [("name", "ACGU")], Path("queries.fa")])
def test_sequences_that_are_not_strings(sequences):
    with pytest.raises(gramc.InputError, match="must be strings"):
        gramc.build(consensus="*").score(sequences)
