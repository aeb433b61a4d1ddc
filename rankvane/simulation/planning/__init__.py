"""Simulated experiments, to plan real ones."""
