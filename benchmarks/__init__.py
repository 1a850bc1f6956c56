"""Run one with `python -m benchmarks.<name>`. Each prints Markdown tables."""
