"""gramc: a grammar compiler for RNA family models."""

from importlib import import_module
from typing import TYPE_CHECKING

from gramc.errors import GramcError, GrammarError, InputError, LimitError, ToolchainError

if TYPE_CHECKING:
    from gramc.alphabet import DNA, PROTEIN, RNA, Alphabet
    from gramc.ambiguity import Report
    from gramc.backgrounds import Background, background
    from gramc.building import build, build_all, refine, save
    from gramc.family.options import BuildOptions
    from gramc.formats.hits import Hit
    from gramc.formats.pictures.svg import Picture
    from gramc.grammar_model import Derivation, GrammarModel, compile
    from gramc.model import Model, fold, load, load_all
    from gramc.searching import scan, search
    from gramc.tasks.align import AlignOptions
    from gramc.tasks.alignment import Alignment
    from gramc.tasks.fold import Fold
    from gramc.tasks.parse import Parse
    from gramc.tasks.search.options import SearchOptions

__version__ = "0.1.0"
__all__ = [
    "DNA",
    "PROTEIN",
    "RNA",
    "AlignOptions",
    "Alignment",
    "Alphabet",
    "Background",
    "BuildOptions",
    "Derivation",
    "Fold",
    "GramcError",
    "GrammarError",
    "GrammarModel",
    "Hit",
    "InputError",
    "LimitError",
    "Model",
    "Parse",
    "Picture",
    "Report",
    "SearchOptions",
    "ToolchainError",
    "background",
    "build",
    "build_all",
    "compile",
    "fold",
    "load",
    "load_all",
    "refine",
    "save",
    "scan",
    "search",
]

_HOMES = {
    **dict.fromkeys(["DNA", "PROTEIN", "RNA", "Alphabet"], "gramc.alphabet"),
    **dict.fromkeys(["Background", "background"], "gramc.backgrounds"),
    **dict.fromkeys(["Derivation", "GrammarModel", "compile"], "gramc.grammar_model"),
    "AlignOptions": "gramc.tasks.align",
    "Alignment": "gramc.tasks.alignment",
    "Fold": "gramc.tasks.fold",
    "Hit": "gramc.formats.hits",
    "Parse": "gramc.tasks.parse",
    "Report": "gramc.ambiguity",
    "SearchOptions": "gramc.tasks.search.options",
    **dict.fromkeys(["build", "build_all", "refine", "save"], "gramc.building"),
    "BuildOptions": "gramc.family.options",
    "Picture": "gramc.formats.pictures.svg",
    "scan": "gramc.searching",
    "search": "gramc.searching",
}


def __getattr__(name: str) -> object:
    # Importing on first use keeps NumPy out of `gramc --help`.
    if name not in __all__:
        raise AttributeError(f"module 'gramc' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "gramc.model")), name)


def __dir__() -> list[str]:
    return __all__
