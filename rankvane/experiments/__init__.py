"""Results for each person, and intervals that allow looking at any time."""
