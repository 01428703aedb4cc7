"""A model as the text of a .cm file, with the length bands and filter that Infernal needs."""

from dataclasses import replace

from gramc.errors import InputError
from gramc.family import consensus
from gramc.family.adp2cm import adp2cm, length_limits
from gramc.family.filters import own_profile
from gramc.family.rules import SETTINGS
from gramc.formats.cm_text import cm_lines, profile_lines
from gramc.formats.family import Family
from gramc.tasks.search.summaries import filter_profile, filter_statistics

_TAILS = {"WBETA": 1e-7, "QDBBETA1": 1e-7, "QDBBETA2": 1e-15}


def cm_file_text(family: Family) -> str:
    nodes, notes = adp2cm(family), family.annotation
    settings = SETTINGS | _TAILS | {"N2OMEGA": 2**-16} | notes.settings
    try:
        limits = length_limits(nodes, settings["PBEGIN"], [settings[tag] for tag in _TAILS])
    except InputError as error:
        raise error.at(notes.name) from None
    settings = {"W": limits[0][0][1], "NSEQ": 0, "EFFN": 0} | settings
    # Infernal refuses a model of no sequences.
    settings |= {tag: settings[tag] or 1 for tag in ("NSEQ", "EFFN")}
    notes = replace(notes, settings=settings)
    calibration, text = dict(notes.calibration), notes.filter_profile
    if not (text and "EFP7GF" in calibration):
        profile = (
            filter_profile(family) if text else own_profile(family, round(settings["W"] * 1.25))
        )
        profile = profile._replace(statistics=filter_statistics(profile))
        calibration["EFP7GF"] = list(profile.statistics["WHOLE"])
        text = text or "".join(profile_lines(notes, profile, consensus.wuss(family.consensus)))
    notes = replace(notes, calibration=calibration)
    lines = cm_lines(notes, family.background.tolist(), nodes, [own[1:] for own in limits])
    return "".join(lines) + text.rstrip() + "\n"
