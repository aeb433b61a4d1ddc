"""Helpers that test files share. Fixtures are in the conftest files."""
