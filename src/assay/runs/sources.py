"""From whatever names a suite to the suite."""

import os
from pathlib import Path

from assay.suite import Suite, load_suite

PathLike = str | os.PathLike[str]


def suite_from(given: PathLike | Suite) -> Suite:
    return given if isinstance(given, Suite) else load_suite(Path(given))
