"""Sequence models as short programs on gramc's public API: see docs/examples.md."""
