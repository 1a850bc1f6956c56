"""Certificates: what a judge was shown to do, and whether that is enough for a run."""
