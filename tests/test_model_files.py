"""Model files as bytes: finding models, binary .cm files, and writing calibrations."""

import bz2
import gzip
import io
import json
import lzma
import math
import pickle
import random
import re
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

import gramc
from gramc.family.library import load_stored, recalibrated, split_models
from gramc.formats.files import read_bytes
from gramc.formats.native import native_text
from gramc.formats.output import write_bytes

DATA = Path(__file__).parent / "data"
HAIRPINS = (DATA / "hairpins.cm").read_bytes()
TWO = HAIRPINS + HAIRPINS.replace(b"hairpins", "épingles".encode()).replace(b"X00001", b"X00002")
CALIBRATION = {
    "ECMLC": [0.75, -4.25, 2.5, 1600000, 337752, 0.003553],
    "ECMGC": [0.375, -15.5, -3.625, 1600000, 34609, 0.011558],
    "ECMLI": [0.625, -4.5, 4.125, 1600000.0, 281252.0, 0.004267],
    "ECMGI": [0.4375, -11.75, -1.125, 1600000, 33721, 0.011862],
}
OTHER = {tag: [0.5, *values[1:]] for tag, values in CALIBRATION.items()}


def run(*command, data=None):
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def binary(data):
    return run("cmconvert", "-b", "-", data=data)


def families(data):
    return [load_stored(data[x.start : x.end], x, "file") for x in split_models(data, "file")]


def native(data):
    return "".join(native_text(families(data))).encode()


def reformatted(data):
    document = {"notes": [{"a": '"{['}], **json.loads(native(data))}
    return json.dumps(document, indent=1, ensure_ascii=False, sort_keys=True).encode()


TEXT_FORMS = {
    "cm": bytes,
    "cm crlf": lambda x: x.replace(b"\n", b"\r\n"),
    "cm cr": lambda x: x.replace(b"\n", b"\r"),
    "cm byte-order marks": lambda x: x.replace(b"INFERNAL", b"\xef\xbb\xbfINFERNAL"),
    "cm unknown tag": lambda x: x.replace(b"\nGA ", b"\nURL  http://\xff//\n\nGA "),
    "gramc": native,
    "gramc reformatted": lambda x: b"\xef\xbb\xbf" + reformatted(x).replace(b"\n", b"\r\n"),
}
text_forms = pytest.mark.parametrize("form", TEXT_FORMS.values(), ids=TEXT_FORMS)


@text_forms
def test_each_piece_loads_alone(form):
    data = form(TWO)
    models = pickle.loads(pickle.dumps(split_models(data, "file")))
    assert [(x.name, x.accession, x.number) for x in models] == [
        ("hairpins", "X00001", 0),
        ("épingles", "X00002", 1),
    ]
    assert [x.line for x in models] == [len((data[: x.start] + b".").splitlines()) for x in models]
    for found, expected in zip(families(data), families(TWO), strict=True):
        assert found.annotation == expected.annotation
        assert found.weighted.grammar == expected.weighted.grammar


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_mistakes_have_their_line_in_the_whole_file(end):
    line = HAIRPINS.count(b"\n") + 1
    for data, message in [
        (HAIRPINS + HAIRPINS.replace(b"CLEN     11", b"CLEN x"), f"line {line + 6}: cannot read"),
        (HAIRPINS + HAIRPINS[:-9], f"line {line}: the model's filter profile has no closing"),
        (HAIRPINS + b"\nrubbish", f"line {line + 1}: expected 'INFERNAL1/a', found 'rubbish'"),
        (native(TWO)[:-50], "line 3: not valid JSON"),
        (native(TWO)[:-2], "line 4: not valid JSON"),
    ]:
        with pytest.raises(gramc.InputError, match="file, " + message):
            families(data.replace(b"\n", end))


def with_every_field():
    text = recalibrated(HAIRPINS, "file", {0: CALIBRATION}).decode()
    model, profile = re.sub(r"\n(RF|MM) +no", r"\n\1    yes", text).split("HMMER3")
    model = model.replace("\nGA ", "\nTC 24.04\nNC -8.1\nDATE today\nGA ")
    model = re.sub("NULL .*", "NULL 0.263 -0.322 -0.322 0.263", model)
    model = re.sub(r"(MAT[LP] .*) - (.)\n", r"\1 x \2\n", model)
    model = re.sub(r"(MAT[RP] .*) -\n", r"\1 y\n", model)
    profile = profile.replace("\nNSEQ", "\nDATE  then\nCOM   [1] one\nCOM   [2] two\nNSEQ")
    profile = profile.replace("\nSTATS", "\nGA    5.00\nTC    7.00\nNC    8.00\nSTATS", 1)
    return (model + "HMMER3" + re.sub(r"(\d) \w - - ", r"\1 n r m ", profile)).encode()


def with_few_fields():
    text = re.sub(rb"\n *(ACC|DESC|GA|CKSUM|COMPO|STATS) .*", b"", HAIRPINS)
    text = re.sub(rb"EFP7GF .*", b"EFP7GF 0 0", text)  # As cmconvert sets it without STATS.
    text = re.sub(rb"\n(CONS|MAP|CS)( +)yes", rb"\n\1\2no", text)
    text = re.sub(rb"(?<=\d \]) .*", b" - - - - - -", text)
    return re.sub(rb".{6} \w - - .\n(?= {10}1)", b"     - - - - -\n", text)


def assert_same_model(found, expected):
    assert (found.consensus, found.weighted.grammar) == (
        expected.consensus,
        expected.weighted.grammar,
    )
    # The ASCII form rounds to three decimals, before and after renormalising.
    np.testing.assert_allclose(found.weighted.weights, expected.weighted.weights, atol=1e-3)
    np.testing.assert_allclose(found.background, expected.background, atol=1e-3)
    for ours, theirs in zip(found.weighted.emissions, expected.weighted.emissions, strict=True):
        assert (ours is None and theirs is None) or np.abs(ours - theirs).max() < 1e-3
    ours, theirs = dict(vars(found.annotation)), dict(vars(expected.annotation))
    assert ours.pop("settings") == pytest.approx(theirs.pop("settings"), rel=1e-6)
    assert ours.pop("filter_profile") == re.sub(r" \[.*", "", theirs.pop("filter_profile"), count=1)
    assert ours == theirs


def test_binary_models_are_their_ascii_forms(infernal):
    # tRNA stores a BEGR before its BEGL.
    text = with_every_field() + with_few_fields() + (infernal / "tRNA.c.cm").read_bytes()
    found = families(binary(text))
    for pair in zip(found, families(text), strict=True):
        assert_same_model(*pair)
    assert found[0].annotation.reference == "xxxxyxxxyyy"
    assert found[0].annotation.cutoffs == {"GA": 5, "TC": 24.04, "NC": -8.1}
    assert found[1].annotation.seed_columns == []


def test_a_pressed_library_is_a_model_file(infernal, tmp_path):
    (tmp_path / "two.cm").write_bytes(recalibrated(TWO, "file", {0: OTHER, 1: CALIBRATION}))
    run("cmpress", tmp_path / "two.cm")
    pressed, text = (gramc.load(tmp_path / x, model="épingles") for x in ("two.cm.i1m", "two.cm"))
    assert_same_model(pressed.family, text.family)


def test_cut_binary_files_are_errors(infernal):
    first, second = binary(HAIRPINS), binary(with_every_field())
    for size in [*range(1, 30), *range(30, len(second), 53), len(second) - 1]:
        with pytest.raises(gramc.InputError, match=r"file, model 2: .* cut short"):
            split_models(first + second[:size], "file")
    with pytest.raises(gramc.InputError, match=r"no filter profile.* \.cm file"):
        split_models(first[: first.index(bytes.fromhex("baedede8"))] + first, "file")
    with pytest.raises(gramc.InputError, match="big-endian"):
        split_models(first[3::-1] + first[4:], "file")


def test_damaged_binary_files_are_refused_or_whole(infernal):
    whole, draw = binary(with_every_field()) * 2, random.Random(1)
    words = [struct.pack("<i", x) for x in (0, 1, -1, 9, 2**31 - 1, -(2**31), 0x7F800001)]
    words += [struct.pack("<f", x) for x in (math.inf, math.nan, -0.5, 1e-45)]
    refused = 0
    for place in [*range(4, 24, 4), *draw.choices(range(len(whole) // 2), k=400)]:
        try:
            first, _ = families(whole[:place] + draw.choice(words) + whole[place + 4 :])
        except gramc.InputError:
            refused += 1
            continue
        assert len(first.consensus) == 11
        assert np.isfinite(first.weighted.weights).all()
        assert "nan" not in first.annotation.filter_profile
    assert refused > 100


def assert_recalibrates(data):
    first, second = split_models(data, "file")
    before = families(data)[1].annotation.calibration
    once = recalibrated(data, "file", {1: OTHER})
    twice = recalibrated(once, "file", {1: CALIBRATION})
    assert twice == recalibrated(data, "file", {1: CALIBRATION})
    assert twice.startswith(data[: second.start])
    assert twice.endswith(data[second.end :])
    assert [x.annotation.calibration for x in families(twice)] == [before, before | CALIBRATION]
    assert recalibrated(data, "file", {}) == data
    both = recalibrated(data, "file", {1: CALIBRATION, first.number: OTHER})
    assert both == recalibrated(twice, "file", {0: OTHER})
    return twice


@text_forms
def test_a_calibration_changes_only_its_own_bytes(form):
    data = form(TWO)
    own = rb'ECM[LG][CI] [-.\d ]+(\r\n|\r|\n)|"calibration": ?\{[^}]*\}'
    assert re.sub(own, b"", assert_recalibrates(data)) == re.sub(own, b"", data)


def test_a_gramc_model_without_the_calibration_key_gets_it():
    assert_recalibrates(re.sub(rb'"calibration":\{[^}]*\},', b"", native(TWO)))


def test_calibrations_are_written_as_infernal_writes_them(infernal):
    text = (infernal / "tRNA.c.cm").read_bytes()
    calibration = families(text)[0].annotation.calibration
    bare = re.sub(rb"ECM.*\n", b"", text)
    assert recalibrated(bare, "file", {0: calibration}) == text
    assert recalibrated(binary(bare), "file", {0: calibration}) == binary(text)
    assert_recalibrates(binary(TWO))


@pytest.mark.parametrize("form", [bytes, binary])
def test_infernal_accepts_a_recalibrated_file(infernal, tmp_path, form):
    path = tmp_path / "model.cm"
    write_bytes(path, recalibrated(form(HAIRPINS), "file", {0: CALIBRATION}))
    (tmp_path / "target.fa").write_text(">target\nAGGACAGUCCA\n")
    assert b">> target" in run("cmsearch", "--max", "--cpu", "0", path, tmp_path / "target.fa")
    assert b"hairpins" in run("cmstat", "-E", "1", path)
    assert b"1 CMs" in run("cmpress", path)


@pytest.mark.parametrize(
    ("calibrations", "message"),
    [
        ({2: CALIBRATION}, "model 3: the file has no such model"),
        ({-1: CALIBRATION}, "no such model"),
        ({0: {"ECMLC": CALIBRATION["ECMLC"]}}, "model 1: .* six finite numbers for ECMGC"),
        ({0: CALIBRATION | {"ECMGI": [math.nan] * 6}}, "six finite numbers for ECMGI"),
        ({0: CALIBRATION | {"ECMGI": [1e10] * 6}}, "counts of ECMGI do not fit"),
    ],
)
def test_calibrations_that_infernal_would_refuse(calibrations, message):
    with pytest.raises(gramc.InputError, match=message):
        recalibrated(TWO, "file", calibrations)


@pytest.mark.parametrize(
    ("name", "pack", "unpack"),
    [
        ("plain.cm", bytes, bytes),
        ("named.cm.gz", gzip.compress, gzip.decompress),
        ("unnamed.cm", gzip.compress, gzip.decompress),
        ("unnamed.cm", bz2.compress, bz2.decompress),
        ("unnamed.cm", lzma.compress, lzma.decompress),
    ],
)
def test_a_replaced_file_keeps_its_compression_and_mode(tmp_path, name, pack, unpack):
    path, link = tmp_path / name, tmp_path / "link"
    path.write_bytes(pack(b"old\r\n\xff"))
    path.chmod(0o440)
    link.symlink_to(path)
    assert read_bytes(path) == read_bytes(io.BytesIO(path.read_bytes())) == b"old\r\n\xff"
    write_bytes(link, b"new\r\n\xff")
    assert unpack(path.read_bytes()) == b"new\r\n\xff"
    assert path.stat().st_mode & 0o777 == 0o440
    assert sorted(tmp_path.iterdir()) == [link, path]


def test_bytes_go_to_new_files_and_standard_output(tmp_path, capsysbinary):
    write_bytes(tmp_path / "new.xz", b"\xff")
    assert lzma.decompress((tmp_path / "new.xz").read_bytes()) == b"\xff"
    write_bytes("-", b"\xff")
    assert capsysbinary.readouterr().out == b"\xff"
    with pytest.raises(gramc.InputError, match="cannot write: No such file"):
        write_bytes(tmp_path / "missing" / "new", b"")
