"""Trainable networks and their blocks."""
