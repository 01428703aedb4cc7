"""Infernal's side: cmbuild's models, which borrow a calibration so that cmsearch takes them."""

import re
from pathlib import Path

from benchmarks.harness import output

FLAGS = ("--nohmmonly", "--notrunc", "-T", "5")
CMSEARCH = ("cmsearch", "--noF6")  # That is the one filter which reads the calibration.


def built(seed: Path, calibrated: Path, work: Path) -> Path:
    """With another model's ECM lines, scores are real and E-values are not."""
    if not (model := work / f"{seed.stem}.cm").exists():
        lines = "".join(re.findall(r"^ECM.*\n", calibrated.read_text(), re.M))
        output("cmbuild", "-F", draft := model.with_suffix(".draft"), seed)
        model.write_text(draft.read_text().replace("\nCM\n", f"\n{lines}CM\n", 1))
    return model
