"""A search engine whose queries keep their meaning."""
