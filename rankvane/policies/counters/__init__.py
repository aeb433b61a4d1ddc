"""The counters model: P(click) = position bias x attraction of (query, document), with a pooled prior."""
