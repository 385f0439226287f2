"""Benchmarks of cave_magic beside its peers. They are not part of the package."""
