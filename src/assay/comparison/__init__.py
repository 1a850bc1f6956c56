"""Several prompts, models or sets of predictions on one suite, in one table."""
