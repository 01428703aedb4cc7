"""Reading hit tables, and comparing gramc's hits with Infernal's."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    model: str
    sequence: str
    strand: str
    low: int
    high: int
    score: float
    evalue: float
    columns: tuple[int, int]
    truncation: str
    search_pass: int


def read_table(path: Path) -> list[Row]:
    """Read the table of a search or a scan, in either format."""
    lines = path.read_text().splitlines()
    second, scan = lines[0].startswith("#idx"), "# Pipeline mode:   SCAN" in lines
    rows = []
    for line in lines:
        if not line.startswith("#"):
            fields = line.split()
            x = fields[1:5] + fields[6:] if second else fields
            names = (x[0], x[2]) if scan else (x[2], x[0])
            low, high = sorted((int(x[7]), int(x[8])))
            found = float(x[14]), float(x[15]), (int(x[5]), int(x[6])), x[10], int(x[11])
            rows.append(Row._make([*names, x[9], low, high, *found]))
    return rows


def matched(wanted: Iterable[Row], among: Iterable[Row]) -> list[tuple[Row, Row | None]]:
    """Pair each hit with the one that covers most of it, if that is half of the shorter."""
    by_place: dict[tuple[str, str, str], list[Row]] = {}
    for row in among:
        by_place.setdefault(row[:3], []).append(row)

    def partner(row: Row) -> Row | None:
        def shared(other: Row) -> int:
            return min(row.high, other.high) - max(row.low, other.low)

        best = max(by_place.get(row[:3], []), key=shared, default=None)
        enough = best and 2 * shared(best) >= min(row.high - row.low, best.high - best.low)
        return best if enough else None

    return [(row, partner(row)) for row in wanted]


class Agreement(NamedTuple):
    """Of the peer's significant hits, and the significant ones that only gramc has."""

    hits: int
    found: int
    same_score: int  # within half a bit
    same_ends: int
    higher: list[Row]  # ours, where it scores more than that above the peer's
    extra: list[Row]


def agreement(peer: list[Row], ours: list[Row], evalue: float = 1e-3) -> Agreement:
    pairs = matched([row for row in peer if row.evalue <= evalue], ours)
    found = [(a, b) for a, b in pairs if b]
    return Agreement(
        len(pairs),
        len(found),
        sum(abs(a.score - b.score) < 0.55 for a, b in found),  # Tables round to a tenth.
        sum((a.low, a.high) == (b.low, b.high) for a, b in found),
        [b for a, b in found if b.score - a.score >= 0.55],
        [a for a, b in matched([row for row in ours if row.evalue <= evalue], peer) if not b],
    )
