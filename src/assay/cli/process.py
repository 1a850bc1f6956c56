"""Settings of the interpreter and its libraries that make a command faster. A host program's are never changed."""

import gc
import os
import sys


def tune_process() -> None:
    """Set up a process that Assay owns, before it loads anything heavy."""
    # A run makes millions of objects and few cycles.
    gc.set_threshold(500_000, 20, 100)
    # A thread that writes files needs the interpreter only for moments, and should not wait 5 ms for each.
    sys.setswitchinterval(0.0002)
    # OpenBLAS's idle threads would spin for 2**28 cycles, and so double the time that NumPy and SciPy take to load.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


def defer_numpy_tools() -> None:
    """Load NumPy's side packages only if they are used. SciPy copies all of NumPy's names, which would load each."""
    import lazy_loader
    import numpy

    for name in {"f2py", "testing", "polynomial"} - vars(numpy).keys():
        setattr(numpy, name, lazy_loader.load(f"numpy.{name}", suppress_warning=True))
