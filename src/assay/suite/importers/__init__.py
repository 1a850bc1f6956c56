"""Other tools' files: promptfoo configs to run, and results to judge again."""
