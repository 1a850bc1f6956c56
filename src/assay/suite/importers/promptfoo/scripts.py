"""The user's code in a config, as functions: inline JavaScript, or a JavaScript or Python file."""

import asyncio
import inspect
import json
import re
import shutil
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from assay.files.user_code.functions import describe, load_function
from assay.files.user_code.reads import content_digest, note_file, note_incomplete
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.suite.importers.promptfoo.node_process import ThrownError
from assay.suite.importers.promptfoo.reading import FILE, Node

SCRIPT_FILE = re.compile(r"(?:file://|python:)?(.+\.(py|[cm]?[jt]s))(?::([\w.]+))?")
_MOST_SECONDS = 60.0


@dataclass(frozen=True)
class Script:
    """A function of the user's. Its digest covers its code, with what its file imports."""

    call: Callable[..., Any]
    digest: str
    is_file: bool

    def at_load(self, *given: Any) -> Any:
        """Call it while the config is being read, when its error is a problem of the config."""
        try:
            return self.call(*given)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(cause_of(error)) from None


def refuse_to_run(*given: Any) -> NoReturn:
    """Stand in for whatever a config would call, when it was loaded only for a plan."""
    raise InputError(t("This config was loaded only for a plan. Load it again to run it."))


def cause_of(error: BaseException) -> str:
    """Describe what a script raised or threw."""
    return str(error) if isinstance(error, ThrownError) else describe(error)


def names_script(value: Any) -> bool:
    """Tell whether a value is a `file://` reference to code."""
    return isinstance(value, str) and value.startswith(FILE) and bool(SCRIPT_FILE.fullmatch(value))


def read_script(node: Node, parameters: tuple[str, ...], python_name: str, *, is_expression: bool = False) -> Script:
    """Read inline JavaScript with these parameters, or a file. `python_name` is a Python file's usual function."""
    if not isinstance(node.value, str) or not node.value.strip():
        raise node.error(t("This must be JavaScript, or the name of a file that starts with file://."))
    if node.is_file:
        return file_script(node, python_name)
    inline = {"code": node.value.strip(), "parameters": parameters, "is_expression": is_expression}
    return _javascript(node, inline, _MOST_SECONDS)


def script_for_run(node: Node, parameters: tuple[str, ...], python_name: str, *, is_expression: bool = False) -> Script:
    """Read code that only a run calls. For a plan, a file must exist, and inline code is parsed if Node is here."""
    if not node.reading.plan_only:
        return read_script(node, parameters, python_name, is_expression=is_expression)
    if node.is_file:
        script_file(node)
    elif shutil.which("node"):
        read_script(node, parameters, python_name, is_expression=is_expression)
    return Script(refuse_to_run, digest(node.value), node.is_file)


def read_transform(node: Node, subject: str = "output") -> Script:
    """Read a transform of the output, or of the variables, which a plan needs too."""
    return (script_for_run if subject == "output" else read_script)(node, (subject, "context"), "get_transform")


def script_file(node: Node) -> tuple[Path, str, str | None]:
    """Return the file of code that a node names, with its name as written and any function after it."""
    found = SCRIPT_FILE.fullmatch(node.value.strip())
    if not found:
        raise node.error(t("This kind of file is not supported here: {name}", name=node.value))
    return node.holding(found[1]).paths()[0], found[1].replace("\\", "/"), found[3]


def file_script(
    node: Node, python_name: str, provider: Mapping[str, Any] | None = None, timeout: float = _MOST_SECONDS
) -> Script:
    """Load a function from a file. With `provider`, the file exports a class that is built from those options."""
    path, name, function = script_file(node)
    if path.suffix == ".py":
        if not (function or python_name):
            raise node.error(t("Name the function, as in {example}.", example=f"file://{name}:make_prompt"))
        loaded = load_function(f"{name}:{function or python_name}", node.reading.folder)
        return Script(lambda *given: finished(loaded.call(*given)), loaded.digest, True)
    note_file(path)
    # Native modules and child processes read files out of sight.
    note_incomplete()
    return _javascript(node, {"file": str(path.resolve()), "name": function, "provider": provider}, timeout)


def finished(value: Any) -> Any:
    """Return a value, or what a coroutine gives. This thread may already be running an event loop."""
    if not inspect.iscoroutine(value):
        return value
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, value).result()


def _javascript(node: Node, described: Mapping[str, Any], timeout: float) -> Script:
    source, process, known = json.dumps(described, default=str), node.reading.node_process, node.reading.scripts
    if source not in known:
        try:
            process.call(source, None, _MOST_SECONDS)
        except (ThrownError, OSError) as error:
            raise node.error(t("Node cannot load this: {cause}", cause=str(error).partition("\n")[0])) from None
        is_file = "file" in described
        # Node reads a shared module only once, so a file's digest covers all that has been loaded so far.
        code = [described["name"], sorted(map(content_digest, process.reads.inputs()))] if is_file else source
        known[source] = Script(lambda *given: process.call(source, given, timeout), digest(code), is_file)
    script: Script = known[source]
    return script
