"""The trusted service's logic. A job goes through `submissions`, `worker`, `jobs` and `releases`, in that order."""
