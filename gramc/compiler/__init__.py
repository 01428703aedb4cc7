"""A weighted grammar and a semiring in, vectorised C out. See docs/architecture.md."""
