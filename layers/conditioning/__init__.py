"""Direction and distance as inputs of a network."""
