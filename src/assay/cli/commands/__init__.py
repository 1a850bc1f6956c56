"""The commands, in one file for each heading of `assay --help`. Those for the service have files of their own."""
