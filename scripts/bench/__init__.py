"""The benchmark. Run it with `scripts/benchmark`."""
