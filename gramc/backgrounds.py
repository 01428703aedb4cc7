"""Markov backgrounds from Python."""

from __future__ import annotations

import io
import os
from typing import TYPE_CHECKING, cast

from gramc.family.background import Background
from gramc.formats.fasta import stream_fasta
from gramc.formats.files import Source, source_name

if TYPE_CHECKING:
    from gramc.searching import Genome

__all__ = ["Background", "background"]


def background(sequences: Genome, *, order: int = 2, symmetric: bool = False) -> Background:
    """Fit a Markov chain of an order from 0, a single die, to 8; if `symmetric`, to both strands.

    A FASTA file, as a `pathlib.Path` or an open file, is read in constant memory.
    """
    if isinstance(sequences, os.PathLike | io.IOBase):
        source = cast(Source, sequences)
        return Background.estimate(stream_fasta(source), order, symmetric, source_name(source))
    from gramc.model import encoded

    return Background.estimate([encoded(sequences)], order, symmetric)
