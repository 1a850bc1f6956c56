"""A script that calls a Python provider once, in the Python that its config names. That Python need not have Assay.

The arguments are the provider's file and function. Stdin holds what the function is given, as JSON.
"""

import asyncio
import importlib.util
import inspect
import json
import os
import sys


def _main() -> None:
    sys.path[0] = os.path.dirname(sys.argv[1])
    sys.dont_write_bytecode = True
    given = json.load(sys.stdin)
    # What the provider prints is not its reply.
    with os.fdopen(os.dup(1), "w") as reply:
        os.dup2(2, 1)
        spec = importlib.util.spec_from_file_location("provider_script", sys.argv[1])
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        function = getattr(module, sys.argv[2])
        returned = function(*given[: len(inspect.signature(function).parameters)])
        json.dump({"returned": asyncio.run(returned) if inspect.iscoroutine(returned) else returned}, reply)


if __name__ == "__main__":
    _main()
