"""Running a suite, and the folder that a run leaves."""
