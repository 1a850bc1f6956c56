"""Assay: may this change be released? Whatever a command does, a function here does too.

The names are listed in `__init__.pyi` and imported on first use, so that the command starts quickly.
"""

import lazy_loader

from assay.version import VERSION

__version__ = VERSION
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
