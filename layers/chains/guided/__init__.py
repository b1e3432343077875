"""The separator's own layers."""
