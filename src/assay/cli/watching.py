"""`assay run --watch`: run again whenever something that the run read has changed."""

import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import NoReturn

from assay.cli.json_output import answering_in_json
from assay.cli.output import show_error
from assay.files.user_code.reads import recording
from assay.records.errors import AssayError
from assay.records.messages import t

_POLL_SECONDS = 0.02


def watch(run_once: Callable[[], int], as_json: bool) -> NoReturn:
    """Run, wait for an edit, and run again, until the user interrupts. A mistake in an edit is shown and waited out."""
    while True:
        with recording() as reads:
            try:
                with answering_in_json("run") if as_json else nullcontext():
                    sys.exit(_exit_code(run_once))
            except SystemExit:
                print(t("Watching {count} files. Press Ctrl-C to stop.", count=len(reads.inputs())), file=sys.stderr)
        sys.stdout.flush()
        while not reads.outdated():
            time.sleep(_POLL_SECONDS)
        # An editor may save a file in several steps.
        time.sleep(_POLL_SECONDS)


def _exit_code(run_once: Callable[[], int]) -> int:
    try:
        return run_once()
    except AssayError as error:
        show_error(str(error), error)
        return error.exit_code
