"""How well models find and align remote members of their families: see docs/sensitivity.md."""
