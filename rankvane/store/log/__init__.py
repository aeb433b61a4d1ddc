"""A shard's log of decisions and rewards."""
