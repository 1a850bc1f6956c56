"""The trusted service's logic. A job goes through `submissions`, `evaluation`, `jobs` and `releases`, in that order."""
