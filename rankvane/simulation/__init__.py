"""Simulated users and worlds, played against the code that serves."""
