"""Running benchmarks that were written for pytest-benchmark, pytest-codspeed or asv."""
