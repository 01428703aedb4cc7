"""Errors that a user can cause and mend. Any other exception is a bug in gramc."""

from collections.abc import Mapping
from typing import TypeVar

Value = TypeVar("Value")


class GramcError(Exception):
    """The base of all errors whose message is meant for the user."""


class InputError(GramcError, ValueError):
    """A file, sequence, structure or option that gramc cannot use."""

    def at(self, source: str, line: int | None = None) -> "InputError":
        """Return this error with the place of its cause in front."""
        place = source if line is None else f"{source}, line {line}"
        return InputError(f"{place}: {self}")


class GrammarError(GramcError, ValueError):
    """A mistake in a grammar or an algebra."""


class LimitError(GramcError):
    """A job that is too large, refused before it starts."""


class ToolchainError(GramcError):
    """Kernels cannot be built or loaded on this machine."""


def option(what: str, chosen: str, choices: Mapping[str, Value]) -> Value:
    if chosen not in choices:
        raise InputError(f"unknown {what} {chosen!r}; choose from {', '.join(choices)}")
    return choices[chosen]
