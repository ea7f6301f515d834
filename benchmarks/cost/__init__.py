"""What research costs, and how that falls with use. Run `python -m benchmarks.cost --help`."""
