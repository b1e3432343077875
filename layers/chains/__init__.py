"""Layers that fit one model alone, in a folder for each. No other family imports them."""
