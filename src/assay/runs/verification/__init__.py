"""Checking a run's folder offline: that it is intact, that its verdict follows, and that it is the one asked for."""
