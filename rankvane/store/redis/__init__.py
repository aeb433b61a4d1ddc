"""Connections to Redis, and its health."""
