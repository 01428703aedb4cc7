"""Users' text as fields of a row, which it must not break."""


def word(text: str) -> str:
    """Return a name as one field: white space becomes ``_``, and no name at all ``-``."""
    return "_".join(text.split()) or "-"


def phrase(text: str) -> str:
    """Return a description on one line, with a space for each tab or other control character."""
    if not text.isprintable():
        text = "".join(" " if x.isspace() or x < " " else x for x in text)
    return text.strip()
