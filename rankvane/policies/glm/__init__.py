"""The logistic model: a Gaussian posterior over features, context, and their products with each other and ids."""
