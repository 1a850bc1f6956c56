"""Showing a result as a page or as JSON, without loading what only a run needs."""

import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from assay.records.errors import InputError
from assay.records.masking import masked
from assay.records.messages import chosen_language, set_language
from assay.report.page import Page, print_page, write_page


def print_json(value: object) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(
        msgspec.json.format(msgspec.json.encode(masked(msgspec.to_builtins(value, enc_hook=str)))) + b"\n"
    )


def show_page(result: object, page: Page, as_json: bool, html: Path | None = None) -> None:
    if html:
        write_page(html, page)
    if as_json:
        print_json(result)
    else:
        from assay.report.terminal import make_console

        print_page(make_console(), page)


def speak_as_the_run(folder: Path) -> None:
    """Use the language that a run was made in, unless another was asked for."""
    from assay.runs.reading import read_report

    with suppress(InputError):
        set_language(chosen_language() or read_report(folder)[1].language)
