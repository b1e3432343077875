"""Covariances, steering vectors, and the beamformers that are made of them."""
