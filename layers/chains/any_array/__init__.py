"""The any-array extractor's own layers."""
