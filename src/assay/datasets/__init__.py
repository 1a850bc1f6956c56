"""Building data sets and keeping them honest: `assay data`."""
