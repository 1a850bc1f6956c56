"""The cases and predictions of a run: read from rows, or asked of a live target."""
