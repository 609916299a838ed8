"""The experiments of the AdaPos paper, on any recording: `python -m benchmarks.paper --help`."""
