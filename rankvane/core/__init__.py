"""Deciding and learning, for the server and the simulator alike. Nothing here uses Redis."""
