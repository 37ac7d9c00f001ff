"""Times mo-convert and its IRs beside their peers. Run `python -m benchmarks`."""
