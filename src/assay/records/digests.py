"""Digests: what a verdict, a cache entry or a certificate is bound to."""

import hashlib

import msgspec

_canonical = msgspec.json.Encoder(order="sorted").encode


def digest(value: object) -> str:
    """Return the SHA-256 of a value as JSON, whatever the order of its keys."""
    return "sha256:" + hashlib.sha256(_canonical(value)).hexdigest()
