"""The subset of promptfoo's configuration that runs unchanged."""
