"""Learning to rank on judged queries."""
