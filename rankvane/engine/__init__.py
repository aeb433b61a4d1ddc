"""Deciding on batches, and learning from the log. Knows no HTTP."""
