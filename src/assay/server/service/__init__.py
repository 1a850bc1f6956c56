"""The trusted service's logic. A job goes through `submissions`, `worker` and `releases`, in that order."""
