"""Real services on loopback, for tests and benchmarks."""
