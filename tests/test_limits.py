"""Past each limit of docs/formats.md comes a refusal, and below it memory stays in proportion."""

import contextlib
import gzip
import io
import itertools
import math
import os
import resource
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import peer
import pytest

import gramc
from gramc.alphabet import RNA, Batch
from gramc.family.library import split_models
from gramc.formats import fasta, files
from gramc.formats.model_size import stated_columns
from gramc.tasks import alignment, reading
from gramc.tasks.search.chunks import Places
from gramc.tasks.search.options import SearchOptions
from gramc.tasks.search.run import Run
from gramc.tasks.search.targets import Targets
from gramc.tasks.workers import Workers

DATA = Path(__file__).parent / "data"
MODEL = DATA / "hairpins.cm"
MEGABYTE = 1 << 20


def refusal(*arguments, start=b"", forever=b"", megabytes=700, largest_file=100 * MEGABYTE):
    """Run gramc under caps on memory, CPU time and disk, on input that need not end."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes * MEGABYTE,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file,) * 2)

    command = [sys.executable, "-m", "gramc", *map(str, arguments)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, preexec_fn=cap, **pipes) as process:
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(start)
            while forever:
                process.stdin.write(forever)
        printed, message = process.communicate(timeout=300)
    assert (process.returncode, printed, message.count(b"\n")) == (1, b"", 1), message
    return message.decode()


def peak_memory(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("command", ["score", "fold", "align"])
def test_a_sequence_that_never_ends(command):
    message = refusal(command, MODEL, "-", start=b">a\nACGU\n>b\n", forever=b"ACGU" * 9999)
    assert "standard input, b: the sequence is too long" in message
    assert "the limit is 100,000" in message


def test_the_longest_sequence_is_read_and_the_next_is_not():
    text = ">a\nACGU\n>b\n" + "ACGU-\n" * 25_000
    (block,) = reading.read_whole_sequences(io.StringIO(text + ">c\nA\n"))
    assert block.sequences.lengths.tolist() == [4, 100_000, 1]
    with pytest.raises(gramc.LimitError, match="b: the sequence is too long"):
        reading.read_whole_sequences(io.StringIO(text + "A\n>c\nA\n"))


def test_a_compressed_chromosome_that_never_ends():
    start, forever = gzip.compress(b">chr\n"), gzip.compress(b"N" * MEGABYTE)
    message = refusal("search", MODEL, "-", "--hmmonly", start=start, forever=forever)
    assert "standard input, chr: the sequence does not fit in memory" in message


def test_a_header_that_never_ends():
    message = refusal("background", "-", start=b">a\nAC\n>b ", forever=b"word " * 9999)
    assert "line 3: the header is too long; the limit is 10,000,000" in message
    longest = ">" + "x" * (fasta.MAX_HEADER - 1)
    assert len(next(fasta.read_fasta(io.StringIO(f">a\n{longest}\nACGU\n"))).names) == 2
    with pytest.raises(gramc.LimitError, match="line 2: the header is too long"):
        next(fasta.read_fasta(io.StringIO(f">a\n{longest}x\nACGU\n")))


def test_records_that_never_end_fill_the_disk_and_not_the_memory():
    message = refusal("align", MODEL, "-", forever=b">a\n" + b"A" * 9999 + b"\n")
    assert "cannot write a temporary file: File too large; set $TMPDIR" in message


def test_a_model_or_seed_that_never_ends(monkeypatch):
    bomb = gzip.compress(b" " * MEGABYTE)
    assert "standard input: the file does not fit in memory" in refusal("build", "-", forever=bomb)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 9 * MEGABYTE)
    assert len(files.read_bytes(io.BytesIO(bomb * 9))) == 9 * MEGABYTE
    with pytest.raises(gramc.LimitError, match="the file is too large; the limit"):
        gramc.load(io.BytesIO(bomb * 10))


def test_a_genome_in_the_place_of_the_model():
    message = refusal("search", "-", MODEL, start=b">chr\n", forever=b"ACGT" * 9999)
    assert "are the arguments in the wrong order?" in message


def test_too_many_columns():
    seed = f"# STOCKHOLM 1.0\na {'A' * 20_001}\n#=GC SS_cons {'.' * 20_001}\n//\n"
    assert "the limit is 20,000" in refusal("build", "-", start=seed.encode())
    assert "the limit is 20,000" in refusal("build", "--consensus", "<" * 10_001 + ">" * 10_001)


def test_too_long_a_count():
    assert "up to a length of" in refusal("count", MODEL, "--length", 10**30)


def test_too_many_parses():
    with pytest.raises(gramc.GramcError, match="1,000,000"):
        gramc.load(MODEL).best_parses("ACGU", 1_000_001)


def test_too_large_a_picture(tmp_path):
    # Only parsing would find that these models are damaged.
    library = MODEL.read_bytes().replace(b"MATP", b"????") * (200_000 // 20 + 1)
    assert "up to 200,000 positions" in refusal("show", "--svg", "-", start=library)
    for command in "fold", "align":
        arguments = command, MODEL, "-", "--svg", tmp_path / "picture.svg"
        assert "up to 200,000 positions" in refusal(*arguments, start=b">a\nACGU\n" * 10_001)
    assert not list(tmp_path.iterdir())


def test_each_format_states_its_columns(infernal, tmp_path):
    peer.run("cmconvert", "-b", "-o", tmp_path / "binary", infernal / "4.c.cm")
    for path in infernal / "4.c.cm", tmp_path / "binary", DATA / "version1.gramc":
        data = path.read_bytes()
        stated = [stated_columns(data[x.start : x.end], x.format) for x in split_models(data, "")]
        assert stated == [len(model.consensus) for model in gramc.load_all(path)]


@pytest.mark.parametrize("regular", [True, False], ids=["read twice", "spooled"])
def test_many_records_wait_outside_memory(tmp_path, monkeypatch, regular):
    monkeypatch.setattr(fasta, "_BLOCK", 1 << 16)

    def read(count):
        text = "".join(f">{k}\n{'ACGU' * 50}{'A' * (k % 7)}\n" for k in range(count))
        (tmp_path / "many.fa").write_text(text)

        def work():
            with open(tmp_path / "many.fa", "rb") as file:
                source = tmp_path / "many.fa" if regular else file
                blocks = reading.read_whole_sequences(source, room=1 << 17)
            pairs = (x for y in blocks for x in zip(y.names, y.sequences.lengths, strict=True))
            assert all(x == (str(k), 200 + k % 7) for k, x in zip(range(count), pairs, strict=True))

        return peak_memory(work)

    assert read(20_000) < 1.5 * read(2_000)


def test_one_long_insertion_does_not_make_all_rows_at_once(monkeypatch):
    aligned = gramc.load(MODEL).align(["GGCAUAGCC", "ACGU"] * 300)
    before = aligned.text()
    with monkeypatch.context() as patch:
        patch.setattr(alignment, "_CELLS_AT_ONCE", 200)
        assert aligned.text() == before
    labels = np.full(100_000, alignment.label(0, alignment.INSERTED), np.uint16)
    aligned.add(alignment.Part(["long"], [""], RNA.encode(["A" * 100_000]), labels))
    with open(os.devnull, "w") as file:
        assert peak_memory(lambda: aligned.write(file, "pfam")) < 20 * MEGABYTE


def test_emit_needs_no_room_for_what_it_has_not_drawn():
    drawn = gramc.load(MODEL).emitting(10**30, seed=1)
    assert len(list(itertools.islice(drawn, 9000))) == 9000


def test_positions_beyond_32_bits(tmp_path, monkeypatch):
    model, offset = gramc.load(MODEL), 1 << 32
    member = RNA.encode([model.annotation.residues]).codes

    def best_hit(codes):
        codes[-1000 : -1000 + len(member)] = member
        records = fasta.Records(["chr"], [""], Batch(codes, np.array([0, len(codes)])))
        with Workers(1) as workers:
            run = Run([model.query], SearchOptions(space=0.001), workers)
            return next(run.search(Targets([records]))).hits[0]

    # Only the last chunk is searched, so the rest of the sparse file is never touched.
    every = Places.of
    monkeypatch.setattr(Places, "of", lambda *given: every(*given).take(slice(-1, None)))
    near = best_hit(np.zeros(3000, np.uint8))
    far = best_hit(np.asarray(np.memmap(tmp_path / "chr", np.uint8, "w+", shape=offset + 3000)))
    assert (far.start, far.end, far.score) == (near.start + offset, near.end + offset, near.score)


def test_ten_thousand_columns_of_nested_multiloops():
    consensus = "<<<****>>><" * 834 + ">" * 834
    model = gramc.build(consensus=consensus, prototype="g5")
    assert model.summary()["consensus"] == consensus
    assert model.check().verdict == "unambiguous"
    assert model.count(2) == math.comb(len(consensus) + 2, 2)
    assert len(model.emit(1, seed=1)[0]) > len(consensus) / 2
