"""The default enhancer's own layers."""
