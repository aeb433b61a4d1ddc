"""Tests that start a server or a Redis."""
