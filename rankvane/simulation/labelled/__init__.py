"""A labelled table, played as searches."""
