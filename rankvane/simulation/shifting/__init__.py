"""A day on which queries change their meaning."""
