"""A Python function, plain or async. Its parameters say what it is given."""

import inspect
import time
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from assay.files.user_code.functions import call_with_timeout, describe, load_function, name_of, resolve
from assay.files.user_code.reads import note_incomplete
from assay.providers.pacing import ms_since
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.rows import Prediction
from assay.targets.base import OpaqueTarget, Turn, failure, timed_out
from assay.targets.replies import ReplyReader, mended
from assay.targets.spec import TargetSpec

Arguments = tuple[Any, dict[str, Any]]


class FunctionTarget(OpaqueTarget):
    """The first parameter gets the input, or the whole case if it is named `case`. Others are filled by name."""

    def __init__(self, spec: TargetSpec, folder: Path) -> None:
        super().__init__(spec, folder)
        self._reader, self.reference = ReplyReader(spec.response), resolve(spec.python or "")
        self.prepare()
        try:
            parameters = list(inspect.signature(self._function.call).parameters.values())
        except ValueError:  # Some built-in functions have no signature.
            parameters = []
        if not parameters or parameters[0].kind > inspect.Parameter.VAR_POSITIONAL:
            name = name_of(self.reference)
            raise InputError(t("'{reference}' must take the input as its first argument.", reference=name))
        self._first = "case" if parameters[0].name == "case" else "input"
        named = {one.name: one for one in parameters[1:] if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)}
        for stray in () if parameters[-1].kind is inspect.Parameter.VAR_KEYWORD else spec.parameters.keys() - named:
            raise InputError(t("The function takes no '{name}'. {hint}", name=stray, hint=suggestion(stray, named)))
        self._named = [one for name, one in named.items() if name not in spec.parameters]
        self.uses = {self._first, *(one.name for one in self._named)}

    def prepare(self) -> None:
        self._function = load_function(self.reference, self.folder)
        if self.reusable:
            # An answer that is reused was made in another run, whose reads were not seen in this one.
            note_incomplete()

    def code(self) -> Any:
        digest, read = self._function.digest, self._function.read_at_import()
        return [digest, read] if read else digest

    def request(self, turn: Turn) -> Arguments:
        if not self._named:
            return turn.case if self._first == "case" else turn.case.input, self.spec.parameters
        variables = turn.variables() | {"case": turn.case}
        for name in (one.name for one in self._named if one.default is one.empty and one.name not in variables):
            hint = suggestion(name, variables)
            raise InputError(t("The function takes '{name}', which the case lacks. {hint}", name=name, hint=hint))
        from_case = {one.name: variables[one.name] for one in self._named if one.name in variables}
        return variables[self._first], from_case | self.spec.parameters

    async def send(self, request: Arguments) -> Prediction:
        first, named = request
        call, started = partial(self._function.call, first, **named), time.perf_counter()
        try:
            with self._function.watching():
                value = await call_with_timeout(call, timeout=self.spec.timeout)
            latency_ms = ms_since(started)
            # JSON would turn bytes into Base64, in which no check finds a leak.
            value = value.decode() if isinstance(value, bytes | bytearray) else value
            raw = msgspec.json.encode(mended(msgspec.to_builtins(value, enc_hook=_plain)))
            prediction = self._reader.read(msgspec.json.decode(raw), raw.decode())
        except Exception as error:
            late = isinstance(error, TimeoutError) and not error.args
            return timed_out(self.spec.timeout) if late else failure(describe(error).encode(errors="replace").decode())
        return structs.replace(prediction, latency_ms=latency_ms)


def _plain(value: Any) -> Any:
    """Convert the Pydantic models and NumPy values that retrieval and agent libraries return."""
    for method in ("model_dump", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(t("the function returned {kind}, not text", kind=type(value).__name__))
