"""A shard's learned state, and the transactions that write it."""
