"""The processes that `rankvane serve` runs."""
