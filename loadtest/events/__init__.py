"""Benchmarks of the event detector."""
