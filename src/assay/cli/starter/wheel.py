"""Packing the running Assay into a wheel, for a team to commit beside its CI workflow.

Where Assay came from says little about what CI can install. A git address may be private, a clone may have moved on or
hold edits, and a wheel may be gone. The running files are always here, and need no address or credential.
"""

import re
import tomllib
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from hashlib import sha256
from importlib.metadata import distribution
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from assay.version import VERSION

_PACKAGE = Path(__file__).parents[2]
_WHEEL = "Wheel-Version: 1.0\nGenerator: assay\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def own_wheel() -> tuple[str, bytes]:
    """Return the name and content of a wheel of the running Assay. It records no time and no path of this machine."""
    files = dict(_package_files())
    # pip skips a version that is installed already, as on a runner that is used again, so each build has its own.
    version = f"{VERSION}+h{sha256(_record(files).encode()).hexdigest()[:10]}"
    info = f"assay-{version}.dist-info"
    files |= {f"{info}/{name}": text.encode() for name, text in _metadata_files(version).items()}
    files[f"{info}/RECORD"] = f"{_record(files)}{info}/RECORD,,\n".encode()
    packed = BytesIO()
    with ZipFile(packed, "w") as archive:
        for name, content in files.items():
            entry = ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, ZIP_DEFLATED, compresslevel=1)
    return f"assay-{version}-py3-none-any.whl", packed.getvalue()


def _record(files: dict[str, bytes]) -> str:
    digests = {
        name: urlsafe_b64encode(sha256(content).digest()).decode().rstrip("=") for name, content in files.items()
    }
    return "".join(f"{name},sha256={digests[name]},{len(content)}\n" for name, content in files.items())


def _package_files() -> Iterator[tuple[str, bytes]]:
    """Yield the package's files, without bytecode or the hidden files, such as `.env`, that a clone may hold."""
    for path in sorted(_PACKAGE.rglob("*")):
        name = path.relative_to(_PACKAGE.parent)
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts):
            yield name.as_posix(), path.read_bytes()


def _metadata_files(version: str) -> dict[str, str]:
    installed = distribution("assay")
    requirements = _requirements_of_clone() or installed.requires or []
    extras = sorted(set(re.findall(r"extra == .([\w-]+)", " ".join(requirements))))
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", "assay"),
        ("Version", version),
        *((key, installed.metadata[key]) for key in ("Summary", "License-Expression", "Requires-Python")),
        *(("Provides-Extra", extra) for extra in extras),
        *(("Requires-Dist", requirement) for requirement in requirements),
    ]
    copied = {name: text for name in ("entry_points.txt", "licenses/LICENSE") if (text := installed.read_text(name))}
    return {"METADATA": "".join(f"{key}: {value}\n" for key, value in fields), "WHEEL": _WHEEL, **copied}


def _requirements_of_clone() -> list[str]:
    """Read an editable clone's requirements, since its installed metadata dates from before its last pull."""
    path = _PACKAGE.parents[1] / "pyproject.toml"
    project = tomllib.loads(path.read_text(encoding="utf-8")).get("project", {}) if path.is_file() else {}
    if project.get("name") != "assay":
        return []
    found = list(project["dependencies"])
    for extra, requirements in project["optional-dependencies"].items():
        for requirement, _, marker in (one.partition(";") for one in requirements if extra != "dev"):
            found.append(f"{requirement}; {f'({marker.strip()}) and ' if marker else ''}extra == '{extra}'")
    return found
