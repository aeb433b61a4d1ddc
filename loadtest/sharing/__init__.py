"""What queries learn from each other: on real shops, among spellings, from features, and where nothing is shared."""
