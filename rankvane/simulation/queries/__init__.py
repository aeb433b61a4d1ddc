"""Simulate a search engine whose queries keep their meaning."""
