"""Rankvane: a live ranking decision server."""

__version__ = "0.1.0"
