"""The web app and the evaluation service: `assay serve`."""
