"""Benchmarks, their baselines and fault drills. All load goes to servers started here, on loopback."""
