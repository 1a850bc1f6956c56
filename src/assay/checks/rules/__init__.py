"""The built-in checks. Each module lists its own in `CHECKS`."""
