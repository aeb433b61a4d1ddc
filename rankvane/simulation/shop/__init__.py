"""A shop's own queries and searches, played in their order."""
