"""Failure modes that people and models name: `assay explain`."""
