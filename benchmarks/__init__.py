"""Benchmarks against Infernal. See docs/benchmarks.md."""
