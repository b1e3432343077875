"""Training of extractors."""
