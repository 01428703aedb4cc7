"""One model's hits as a multiple alignment."""

from collections.abc import Sequence

import numpy as np

from gramc.alphabet import Batch
from gramc.formats.family import Family
from gramc.formats.hit_display import confidence_digits
from gramc.formats.hit_fields import phrase, word
from gramc.formats.hits import Hit
from gramc.tasks.alignment import Alignment, Part


def hit_alignment(family: Family, hits: Sequence[Hit]) -> Alignment:
    """Align those of the hits that are included, in rows named ``sequence/start-end``."""
    alignment, hits = Alignment(family), [hit for hit in hits if hit.included]
    if hits:
        codes, labels, confidences = zip(*(hit.path for hit in hits), strict=True)
        batch = Batch(np.concatenate(codes), np.cumsum([0, *map(len, codes)]))
        known = all(each is not None for each in confidences)
        alignment.add(
            Part(
                [f"{word(hit.sequence.name)}/{hit.start}-{hit.end}" for hit in hits],
                [phrase(hit.sequence.description) for hit in hits],
                batch,
                np.concatenate(labels).astype(np.uint16),
                confidence_digits(np.concatenate(confidences)) if known else None,
            )
        )
    return alignment
