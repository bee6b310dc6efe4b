"""Starts real deployments on loopback, for `loadtest/compare` and `tests/chaos`."""
