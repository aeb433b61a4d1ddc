"""Restarting a query's counters when it changes its meaning."""
