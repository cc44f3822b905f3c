"""Benchmarks beside peers, and the run at a gigabyte."""
