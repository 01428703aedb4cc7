"""The files that gramc reads and writes."""
