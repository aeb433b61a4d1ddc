"""Explorers and click models. Pure: arrays in, arrays out, with the randomness passed in."""
