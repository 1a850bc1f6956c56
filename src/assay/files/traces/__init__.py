"""Traces and request logs as plain rows, with one row for each request that a user made.

Each format's module turns its rows into spans. It has `MARKS`, the keys of which its rows hold at least one, and
`read_spans`, which returns None for a row that is not its own. `reading.FORMATS` lists these modules.
"""
