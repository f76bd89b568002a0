"""Benchmarks of lambdapath beside its peers. Run `python -m bench --help`."""
