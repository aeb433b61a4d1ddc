"""Users whose tastes are fitted to a click log."""
