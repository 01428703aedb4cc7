"""Hits as GFF3 features."""

import re
from collections.abc import Sequence
from typing import TextIO

from gramc.formats.files import TEXT_ERRORS
from gramc.formats.hits import Hit, ModelInfo, SequenceInfo

# What the specification wants percent-encoded. Lone surrogates are bytes that were not UTF-8.
_IN_SEQID = re.compile(r"[^a-zA-Z0-9.:^*$@!+_?|-]")
_RESERVED = r"\x00-\x1f\x7f-\x9f\u2028\u2029\udc80-\udcff%;=&,"
_IN_VALUE, _IN_TARGET = re.compile(f"[{_RESERVED}]"), re.compile(rf"[{_RESERVED}\s]")
_RFAM = re.compile(r"(RF[0-9]{5})(\.[0-9]+)?")
_TRUNCATED = {"5'": "5prime", "3'": "3prime", "5'&3'": "5prime,3prime"}


class Gff:
    def __init__(self, file: TextIO) -> None:
        self.file, self._count = file, 0
        file.write("##gff-version 3\n")

    def query(self, query: ModelInfo | SequenceInfo, hits: Sequence[Hit]) -> None:
        for hit in hits:
            self._count += 1
            self.file.write(_feature(hit, self._count))


def _feature(hit: Hit, number: int) -> str:
    model, rfam = hit.model, _RFAM.fullmatch(hit.model.accession)
    attributes = {
        "ID": f"hit{number}",
        "Name": _escaped(model.name),
        "Target": f"{_escaped(model.name or '-', _IN_TARGET)} {hit.model_start} {hit.model_end}",
        "Dbxref": f"RFAM:{rfam[1]}" if rfam else "",
        "Note": _escaped(model.description.strip()),
        "accession": "" if rfam else _escaped(model.accession),
        "evalue": f"{hit.evalue:.2g}",
        "bias": f"{hit.bias:.1f}",
        "gc": f"{hit.gc:.2f}",
        "model_type": hit.kind,
        "truncated": _TRUNCATED.get(hit.truncation, ""),
        "included": "true" if hit.included else "false",
    }
    listed = ";".join(f"{tag}={value}" for tag, value in attributes.items() if value)
    # A model does not say whether its family is a gene or a part of another RNA.
    return (
        f"{_escaped(hit.sequence.name or '-', _IN_SEQID)}\tgramc\tnucleotide_match\t"
        f"{min(hit.start, hit.end)}\t{max(hit.start, hit.end)}\t"
        f"{hit.score:.1f}\t{hit.strand}\t.\t{listed}\n"
    )


def _escaped(text: str, pattern: re.Pattern[str] = _IN_VALUE) -> str:
    return pattern.sub(lambda x: "%" + x[0].encode(errors=TEXT_ERRORS).hex("%").upper(), text)
