"""A binary model's filter profile, as HMMER3 text."""

from collections.abc import Iterator

import numpy as np

from gramc.formats.binary_fields import (
    Fields,
    check_probabilities,
    finite,
    labels,
)
from gramc.formats.family import CUTOFFS


def profile_text(profile: Fields) -> str:
    """Write a profile as cmconvert does, but for HMMER's version, which is not stored."""
    return "\n".join(["HMMER3/f", *_profile_header(profile), _profile_body(profile), "//"])


def _profile_header(profile: Fields) -> Iterator[str]:
    has, words, numbers = profile.has, profile.words, finite(profile.header)
    (sequences,), (effective,), (longest,) = numbers["NSEQ"], numbers["EFFN"], numbers["MAXL"]
    commands = enumerate(filter(None, words["COM"].split("\n")), start=1)
    cutoffs = zip(CUTOFFS, numbers["cutoffs"], strict=True)
    lines = [
        *((tag, words.get(tag)) for tag in ("NAME", "ACC", "DESC")),
        ("LENG", len(profile.arrays["matches"])),
        ("MAXL", longest > 0 and int(longest)),
        ("ALPH", words["ALPH"]),
        *((tag, "yes" if tag in has else "no") for tag in ("RF", "MM", "CONS", "CS", "MAP")),
        ("DATE", words["DATE"]),
        *(("COM", f"[{number}] {command}") for number, command in commands),
        ("NSEQ", sequences > 0 and int(sequences)),
        ("EFFN", effective >= 0 and f"{profile.header['EFFN'][0]:f}"),
        ("CKSUM", "CKSUM" in has and f"{numbers['CKSUM'][0]:.0f}"),
        *((tag, tag in has and f"{bits:.2f}") for tag, bits in cutoffs),
    ]
    yield from (f"{tag:<5} {value}" for tag, value in lines if value)
    if "STATS" in has:
        pairs = profile.header["STATS"].reshape(3, 2).tolist()
        for stage, (location, slope) in zip(("MSV", "VITERBI", "FORWARD"), pairs, strict=True):
            yield f"STATS LOCAL {stage:<8} {location:8.4f} {slope:8.5f}"
    letters = "ACGU" if words["ALPH"] == "RNA" else "ACGT"
    yield "HMM     " + "".join(f"     {letter}   " for letter in letters)
    yield "            m->m     m->i     m->d     i->m     i->i     d->m     d->d"


def _profile_body(profile: Fields) -> str:
    def lines(name: str, total: int) -> list[str]:
        rows = np.atleast_2d(profile.arrays[name])
        check_probabilities(rows, total, "filter profile's values")
        costs = 0.0 - np.log(rows, dtype=float).astype(np.float32)
        layout: str = (" %8.5f" * rows.shape[1] + "\n") * len(rows)
        return (layout % tuple(costs.ravel().tolist())).replace("inf", "  *").splitlines()

    matches = lines("matches", 1)
    tracks = {tag: labels(track) for tag, track in profile.tracks.items()}
    notes = [tracks.get(tag, ["-"] * len(matches)) for tag in ("MAP", "CONS", "RF", "MM", "CS")]
    heads = [f"  COMPO {lines('COMPO', 1)[0]}\n" if "COMPO" in profile.has else ""]
    heads += [
        f"{k:7} {row} {column:>6} {'n' if mask == 'm' else letter} {rf} {mask} {cs}\n"
        for k, (row, column, letter, rf, mask, cs) in enumerate(
            zip(matches, *notes, strict=True), start=1
        )
    ]
    rows = zip(heads, lines("inserts", 1), lines("transitions", 3), strict=True)
    return "\n".join([f"{head}        {inserts}\n        {moves}" for head, inserts, moves in rows])
