"""Linear rankers over the candidates' features, one set of weights for all queries."""
