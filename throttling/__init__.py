"""Throttle rules, and the cycle that turns demand into workers."""
