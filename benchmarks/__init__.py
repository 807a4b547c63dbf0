"""lipread beside fair baselines. Run `python -m benchmarks --help`."""
