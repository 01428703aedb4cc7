"""Files as people save, compress, cut and pipe them, through each command that reads them."""

import bz2
import contextlib
import gzip
import io
import lzma
import random
import re
import struct
from pathlib import Path

import peer
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import gramc
from gramc.cli import cli
from gramc.formats.alignment_text import stockholm_names
from gramc.formats.fasta import read_fasta
from gramc.formats.files import read_bytes
from gramc.formats.output import write_bytes
from gramc.formats.overlaps import read_clans

DATA = Path(__file__).parent / "data"
MODEL, FASTA = DATA / "hairpins.cm", DATA.parent.parent / "examples" / "junction.fa"
FILE = object()  # stands in a command for the file that is being tried
ALL_HITS = ["-T", -20, "--incT", -20, "--max", "--notrunc"]
TABLE = ["-o", "/dev/null", "--tblout", "-"]

READERS = {
    "score": ("fasta", ["score", MODEL, FILE]),
    "fold": ("fasta", ["fold", MODEL, FILE, "--semantics", "alignment"]),
    "align": ("fasta", ["align", MODEL, FILE]),
    "search": ("fasta", ["search", MODEL, FILE, *ALL_HITS, *TABLE]),
    "search -Z": ("fasta", ["search", MODEL, FILE, "-Z", 1, *ALL_HITS, *TABLE]),
    "scan": ("fasta", ["scan", MODEL, FILE, *ALL_HITS, *TABLE]),
    "background": ("fasta", ["background", FILE]),
    "stockholm": ("stockholm", ["build", FILE]),
    "cm": ("cm", ["score", FILE, FASTA]),
    "cm library": ("cm", ["scan", FILE, FASTA, *ALL_HITS, *TABLE]),
    "gramc": ("gramc", ["show", FILE, "--json"]),
    "clans": ("clans", ["scan", MODEL, FASTA, *ALL_HITS, *TABLE, "--fmt", 2, "--clanin", FILE]),
    "backgrounds": ("background", ["score", MODEL, FASTA, "--background", FILE]),
}


def output(*arguments, input=None):
    """Run a command in this process. Comments are dropped, since they hold paths and dates."""
    result = CliRunner().invoke(cli, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return re.sub(r"(?m)^# .*\n", "", result.stdout)


def on_file(command, path, data):
    if path != "-":
        path.write_bytes(data)
    return output(*(path if x is FILE else x for x in command), input=data)


@pytest.fixture(scope="module")
def clean():
    return {
        "fasta": FASTA.read_bytes(),
        "stockholm": FASTA.with_suffix(".sto").read_bytes(),
        "cm": MODEL.read_bytes(),
        "gramc": (DATA / "version1.gramc").read_bytes(),
        "clans": b"CL1 hairpins other\nCL2 tRNA\n",
        "background": output("background", FASTA, "-o", "-").encode(),
    }


def bgzf_block(data):
    body = gzip.compress(data)[10:]
    return (
        b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(body) + 17) + body
    )


def bgzip(data):
    return b"".join(map(bgzf_block, [data[:100], data[100:], b""]))


def in_two_streams(compress):
    return lambda x: compress(x[:20]) + compress(x[20:])


AS_SAVED = {
    "crlf": lambda x: x.replace(b"\n", b"\r\n"),
    "cr": lambda x: x.replace(b"\n", b"\r"),
    "bom": lambda x: b"\xef\xbb\xbf" + x,
    "blank lines": lambda x: b"\n" + x.replace(b"\n", b"\n \n"),
    "trailing spaces": lambda x: x.replace(b"\n", b" \t\n"),
    "no final newline": bytes.rstrip,
    "pigz.gz": in_two_streams(gzip.compress),
    "pbzip2.bz2": in_two_streams(bz2.compress),
    "é.xz": lzma.compress,
    "bgzip.gz": bgzip,
    "bgzip, then gzip.gz": lambda x: bgzip(x[:20]) + gzip.compress(x[20:]),
    "unpacked by a browser.gz": bytes,
    "misnamed.bz2": gzip.compress,
}


@pytest.mark.parametrize(("kind", "command"), READERS.values(), ids=READERS)
def test_every_reader_takes_files_as_people_save_them(clean, tmp_path, kind, command):
    data = clean[kind]
    expected = on_file(command, tmp_path / "clean", data)
    assert re.search(r"(?m)^[^#\n]", expected)
    for name, change in AS_SAVED.items():
        assert on_file(command, tmp_path / name, change(data)) == expected, name
    assert on_file(command, "-", data) == on_file(command, "-", bgzip(data)) == expected


@pytest.mark.parametrize("reader", [k for k, (kind, _) in READERS.items() if kind == "fasta"])
def test_every_command_takes_sequences_as_people_type_them(reader):
    def typed(change):
        return re.sub(r"(?m)^[^>\n]+$", lambda x: change(x[0]), FASTA.read_text()).encode()

    command = READERS[reader][1]
    expected = on_file(command, "-", FASTA.read_bytes())
    for data in (
        typed(str.lower),
        typed(lambda x: x.replace("U", "T").replace("N", "X")),
        typed(lambda x: f"--{x[:9]}..{x[9:]}~"),
        typed(lambda x: " ".join(x[:5]) + "\n".join(x[5:])),
        FASTA.read_bytes().replace(b">", b"\xef\xbb\xbf>"),
    ):
        assert on_file(command, "-", data) == expected


@pytest.mark.parametrize("reader", ["align", "search", "scan"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_accents_and_repeated_names_reach_the_output(tmp_path, reader, encoding):
    record = f">twin Müller café\n{FASTA.read_text().split()[1]}\n".encode(encoding)
    options = [] if reader == "align" else ALL_HITS
    output(reader, MODEL, "-", "-o", tmp_path / "out", *options, input=record * 2)
    assert (tmp_path / "out").read_text(encoding).count("Müller café") >= 2


@pytest.mark.parametrize(("kind", "command"), READERS.values(), ids=READERS)
def test_a_cut_file_stops_every_reader(clean, tmp_path, kind, command):
    for suffix in "gz", "bz2", "xz", "zst":
        write_bytes(path := tmp_path / f"cut.{suffix}", clean[kind])
        whole = path.read_bytes()
        for size in 0, 3, len(whole) // 2, len(whole) - 1:
            with pytest.raises(gramc.InputError, match=f"cut.{suffix}: .* is cut short"):
                on_file(command, path, whole[:size])
    with pytest.raises(gramc.InputError, match=r"standard input: .* is cut short"):
        on_file(command, "-", bgzf_block(clean[kind]))


def test_a_bgzip_file_cut_anywhere_is_an_error(tmp_path):
    whole = bgzip(FASTA.read_bytes())
    for size in range(len(whole)):
        (tmp_path / "cut.gz").write_bytes(whole[:size])
        with pytest.raises(gramc.InputError, match="the compressed data is"):
            read_bytes(tmp_path / "cut.gz")


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_a_damaged_later_stream_is_never_taken_for_the_end(tmp_path, suffix):
    write_bytes(path := tmp_path / f"one.{suffix}", text := b">a\nACGU\n")
    stream = path.read_bytes()
    assert read_bytes(io.BytesIO(stream * 2)) == text * 2
    for place, byte in enumerate(stream):
        damaged = stream[:place] + bytes([byte ^ 0x55]) + stream[place + 1 :]
        for later in damaged, stream[: place + 1][: len(stream) - 1]:
            with contextlib.suppress(gramc.InputError):
                assert len(read_bytes(io.BytesIO(stream + later))) == 2 * len(text), place


def test_a_damaged_later_stream_is_an_error():
    noise = random.Random(1).randbytes(400_000)
    with pytest.raises(gramc.InputError, match="damaged"):
        read_bytes(io.BytesIO(bz2.compress(b">a\nACGU\n") + b"BZh9" + noise))


def test_xz_streams_may_be_padded():
    stream = lzma.compress(text := b">a\nACGU\n")
    assert read_bytes(io.BytesIO((stream + bytes(20_000)) * 2)) == text * 2


@pytest.mark.parametrize("command", [["scan"], ["search", "-Z", 1]])
def test_a_cut_that_is_found_after_results_leaves_no_output(tmp_path, monkeypatch, command):
    monkeypatch.setattr("gramc.formats.fasta._CHUNK", 200)
    monkeypatch.setattr("gramc.formats.fasta._BLOCK", 20_000)
    cut = gzip.compress(FASTA.read_bytes() * 300)[:-1]
    outputs = ["-o", tmp_path / "report", "--tblout", tmp_path / "table"]
    with pytest.raises(gramc.InputError, match="cut short"):
        output(*command, MODEL, "-", "--hmmonly", *outputs, input=cut)
    assert not list(tmp_path.iterdir())


def test_seeds_joined_without_a_final_newline(clean):
    with pytest.raises(gramc.InputError, match="line 18: '//' needs a line to itself"):
        output("build", "-", input=clean["stockholm"].rstrip() * 2)


@pytest.mark.parametrize(
    "arguments",
    [
        ["score", MODEL, FASTA, "-o", ""],
        ["score", MODEL, FASTA, "--background", ""],
        ["search", MODEL, FASTA, "--tblout", ""],
        ["align", MODEL, FASTA, "--mapali", ""],
        ["fold", MODEL, ""],
        ["show", ""],
    ],
)
def test_empty_file_names_are_refused(arguments):
    with pytest.raises(gramc.InputError, match="is empty; is a shell variable unset"):
        output(*arguments)


def test_an_output_that_names_a_missing_folder(tmp_path):
    with pytest.raises(gramc.InputError, match="not a file's name"):
        output("show", MODEL, "-o", f"{tmp_path}/results/")
    assert not list(tmp_path.iterdir())


@given(st.lists(st.sampled_from(["a", "b", "1|a", "2|a", "1|1|a", "#a", "//"]), max_size=12))
def test_only_the_rows_that_need_a_number_get_one(names):
    written = stockholm_names(names)
    assert len(set(written)) == len(names)
    for old, new in zip(names, written, strict=True):
        assert new.endswith(old)
        assert (new == old) == (names.count(old) == 1 and old[0] not in "#/")


def test_infernals_example_models(infernal, tmp_path):
    paths = [x for x in sorted(infernal.glob("*.cm")) if x.stat().st_size < 500_000]
    assert len(paths) > 25
    for path in paths:
        if path.read_text().startswith("INFERNAL-1"):
            with pytest.raises(gramc.InputError, match="convert it with 'cmconvert"):
                output("show", path)
        else:
            stated = [int(x) for x in re.findall(r"(?m)^CLEN +(\d+)", path.read_text())]
            assert [len(model.consensus) for model in gramc.load_all(path)] == stated
    peer.run("cmconvert", "-b", "-o", tmp_path / "binary", infernal / "tRNA.c.cm")
    binary, expected = (tmp_path / "binary").read_bytes(), output("show", tmp_path / "binary")
    for change in bytes, gzip.compress, bgzip:
        assert output("show", "-", input=change(binary)) == expected
    with pytest.raises(gramc.InputError, match="cut short"):
        output("show", "-", input=gzip.compress(binary)[:-1])


def test_infernals_example_sequences_and_clans(infernal):
    paths = sorted(infernal.glob("*.fa"))
    assert len(paths) > 30
    for path in paths:
        records = [x.split("\n", 1) for x in ("\n" + path.read_text()).split("\n>")[1:]]
        assert [
            pair
            for x in read_fasta(path)
            for pair in zip(x.names, x.sequences.lengths, strict=True)
        ] == [(title.split()[0], sum(map(len, body.split()))) for title, body in records]
    for name, kind in ("3trnas.gb", "GenBank"), ("3trnas.embl", "EMBL"), ("se.sto", "Stockholm"):
        with pytest.raises(gramc.InputError, match=f"convert {kind} to FASTA first"):
            output("score", MODEL, infernal / name)
    for name in "5.claninfo", "Rfam.12.1.clanin", "Rfam.14.1.clanin":
        assert read_clans(infernal / name)["tRNA-Sec"] == "CL00001"


def test_infernals_example_seeds(infernal):
    paths = [x for x in sorted(infernal.glob("*.st[ok]")) if x.stat().st_size < 100_000]
    assert len(paths) > 15
    for path in paths:
        text = path.read_text()
        if "SS_cons" not in text:
            with pytest.raises(gramc.InputError, match="give --noss"):
                output("build", path)
        built = output("build", path, *["--noss"] * ("SS_cons" not in text))
        assert len(output("show", "-", "--json", input=built).splitlines()) == text.count("\n//")
