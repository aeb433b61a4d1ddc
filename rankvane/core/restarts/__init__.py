"""Noticing that a query has changed its meaning, and restarting the counters that the change has outdated."""
