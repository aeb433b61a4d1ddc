"""Learning across queries: how profiles and pools are stored, kept up to date and read."""
