"""What a Python judge rests on besides its code, which its certificate must bind too."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from assay.files.checkout import changed_after
from assay.files.user_code.functions import UNKNOWN_PART, VALUE_PREFIX, Snapshot
from assay.files.user_code.reads import current_digest
from assay.judges.base import Judge
from assay.providers.local import FunctionProvider

_OWN_OUTPUT = "written by the judge"


def dependencies_of(judge: Judge) -> dict[str, str]:
    """Return a digest of each value, file and variable that the judge has used. Ask this after its calls."""
    return {
        member + name: found
        for member, snapshot in _snapshots(judge)
        for name, found in (snapshot.depends_on() | dict.fromkeys(snapshot.own_outputs(), _OWN_OUTPUT)).items()
        if name != UNKNOWN_PART
    }


def changed_dependencies(
    judge: Judge, certified: Mapping[str, str] | None, certificate: Path | None = None
) -> list[str]:
    """Name what differs from `certified`, an earlier result of `dependencies_of`.

    A certificate of 0.2.0 lists nothing, so there a file counts if it changed after the `certificate` file did.
    """
    changed = []
    for member, snapshot in _snapshots(judge):
        folder, now = snapshot.function.folder, snapshot.depends_on()
        if certified is None:
            files = [name for name in now if not name.startswith(VALUE_PREFIX) and (folder / name).is_file()]
            changed += [name for name in files if certificate and changed_after(folder / name, certificate)]
            continue
        # An override that has appeared since is a change too.
        changed += [name for name in snapshot.named_inputs() if name in now and member + name not in certified]
        for key in (key for key in certified if key.startswith(member) and certified[key] != _OWN_OUTPUT):
            name = key.removeprefix(member)
            found = now.get(name) or (None if name.startswith(VALUE_PREFIX) else current_digest(name, folder))
            if found != certified[key]:
                changed.append(name.removeprefix(VALUE_PREFIX))
    return list(dict.fromkeys(changed))


def _snapshots(judge: Judge) -> Iterator[tuple[str, Snapshot]]:
    """Yield each Python model of the judge, with the prefix that tells a panel's members apart."""
    for number, provider in enumerate(judge.providers, 1):
        if isinstance(provider, FunctionProvider):
            yield f"{number}: " if len(judge.providers) > 1 else "", provider.snapshot
