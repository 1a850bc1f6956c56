"""The seal on a file: its digest, and optionally an Ed25519 signature.

A run's seal covers run_meta.json, which holds the digest of every other file. Without a signature, a seal shows damage
and careless edits, but anyone can make it again.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, structs

from assay.files.spool import file_digest
from assay.files.textfile import reading
from assay.records.errors import InputError
from assay.records.messages import t

KEY_VARIABLE = "ASSAY_SIGNING_KEY"
MAX_SEAL_BYTES = 2**20
_PRIVATE, _PUBLIC = "ed25519-private:", "ed25519:"
_PURPOSE = b"assay seal 1\n"

Subject = Literal["run", "file"]


@dataclass(frozen=True, kw_only=True)
class Waiver:
    """Permission to release one commit in spite of named reasons. It counts only when it is signed."""

    id: int
    commit: str
    reasons: tuple[str, ...]
    why: str
    requester: str
    approver: str | None
    expires_at: str


class Seal(Struct, frozen=True, kw_only=True):
    subject: Subject
    digest: str
    waivers: tuple[Waiver, ...] = ()
    signer: str | None = None
    signature: str | None = None

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"

    def signed_bytes(self) -> bytes:
        return _PURPOSE + msgspec.json.encode(structs.replace(self, signature=None))


class SigningKey:
    """A private key, whose secret never shows in a repr or an error."""

    def __init__(self, secret: str) -> None:
        from nacl import signing

        if not re.fullmatch(_PRIVATE + "[0-9a-f]{64}", secret := secret.strip()):
            raise InputError(t("Set {variable} to a private key from 'assay keygen'.", variable=KEY_VARIABLE))
        self._key = signing.SigningKey(bytes.fromhex(secret[len(_PRIVATE) :]))
        self.signer = _PUBLIC + bytes(self._key.verify_key).hex()

    @classmethod
    def from_environment(cls) -> "SigningKey":
        return cls(os.environ.get(KEY_VARIABLE, ""))

    def sign(self, seal: Seal) -> Seal:
        named = structs.replace(seal, signer=self.signer)
        return structs.replace(named, signature=self._key.sign(named.signed_bytes()).signature.hex())


def new_secret() -> str:
    """Make a new private key."""
    return _PRIVATE + os.urandom(32).hex()


def is_signer(text: str) -> bool:
    """Say whether a text has the form of a public key."""
    return re.fullmatch(_PUBLIC + "[0-9a-f]{64}", text) is not None


def write_seal(
    sealed: Path, path: Path, subject: Subject = "run", key: SigningKey | None = None, waivers: tuple[Waiver, ...] = ()
) -> None:
    """Write the seal of the file `sealed` to `path`, and sign it if a key is given."""
    seal = Seal(subject=subject, digest=file_digest(sealed), waivers=waivers)
    path.write_bytes((key.sign(seal) if key else seal).encode())


def read_seal(sealed: Path, path: Path, subject: Subject) -> Seal:
    """Read the seal at `path`. Raises InputError if it does not fit `sealed`, or if its signature is wrong."""
    with reading(path), path.open("rb") as file:
        content = file.read(MAX_SEAL_BYTES)
    try:
        seal = msgspec.json.decode(content, type=Seal)
    except (ValueError, RecursionError):
        seal = None
    # Only one spelling is accepted, so that no byte of a seal is free to change.
    if seal is None or seal.encode() != content or seal.subject != subject or not _signature_holds(seal):
        raise InputError(t("The seal is damaged, or its signature does not hold."), path.name)
    if not sealed.is_file() or seal.digest != file_digest(sealed):
        raise InputError(t("This file was changed after it was sealed."), sealed.name)
    return seal


def _signature_holds(seal: Seal) -> bool:
    if seal.signer is None:
        return seal.signature is None and not seal.waivers
    from nacl.exceptions import BadSignatureError
    from nacl.signing import VerifyKey

    if not (is_signer(seal.signer) and seal.signature and re.fullmatch("[0-9a-f]{128}", seal.signature)):
        return False
    try:
        key = VerifyKey(bytes.fromhex(seal.signer[len(_PUBLIC) :]))
        key.verify(seal.signed_bytes(), bytes.fromhex(seal.signature))
    except BadSignatureError:
        return False
    return True
