"""The web app and the trusted evaluation service, which `assay serve` starts through `serving`.

pages/      Each page's route, with its HTML in templates/. `app` puts them together, and `site` admits people.
api.py      Each route of the service's API. `wire` holds its records, and `client` calls it.
service/    What the service does with a job. Its SQL is in `store.jobs`.
forges.py   Commit statuses and comments on GitHub and GitLab.
"""
