"""Commit statuses and the one pull-request comment, on GitHub and GitLab."""
