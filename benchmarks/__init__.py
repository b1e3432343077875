"""Commands that measure the figures in docs/benchmarks/: `python -m benchmarks.NAME`."""
