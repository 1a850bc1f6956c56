"""A job's newest report, signed. Signing happens on the way out, so a new key needs no rewriting of the store."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from assay.files.seal import write_seal
from assay.runs.folder import SIGNATURE
from assay.runs.record import META
from assay.server.service.core import Service
from assay.server.service.jobs import Job, required_run
from assay.server.service.waivers import show_waivers, waivers_of
from assay.store.runs import restore_run


def pack_report(service: Service, job: Job, scratch: Path) -> Path:
    """A zip file, in `scratch`, of the run's folder."""
    approved = tuple(waiver for waiver in waivers_of(service.store, job) if waiver.approver)
    show_waivers(service, job)
    folder, archive = scratch / "run", scratch / "report.zip"
    restore_run(service.store, required_run(service.store, job), folder)
    write_seal(folder / META, folder / SIGNATURE, "run", service.key, approved)
    with ZipFile(archive, "w", ZIP_DEFLATED, compresslevel=1) as packed:
        for path in sorted(folder.iterdir()):
            packed.write(path, path.name)
    return archive
