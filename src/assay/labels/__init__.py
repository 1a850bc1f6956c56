"""Human labels: blind tasks, arbitration, and the review of a run. Nothing that a person recorded is overwritten."""
