"""The counters: each query's impressions and rewards, under a prior that the surface shares."""
