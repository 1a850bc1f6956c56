"""`assay tune`: a better rubric or pass mark from labels, tested on labels that played no part in making it."""
