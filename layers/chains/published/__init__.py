"""The published extractor's own layers."""
