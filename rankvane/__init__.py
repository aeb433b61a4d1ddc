"""Rankvane: a live ranking decision server."""

__version__ = "0.2.0.dev0"
