"""The ambiguity checker: a proof, two parses that show the opposite, or an honest "unknown"."""

from gramc.ambiguity.checker import check_cfg, check_semantics
from gramc.ambiguity.report import Parse, Report, Verdict, Witness

__all__ = ["Parse", "Report", "Verdict", "Witness", "check_cfg", "check_semantics"]
