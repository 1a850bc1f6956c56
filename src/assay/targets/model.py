"""A model with a prompt template."""

from pathlib import Path
from typing import Any

from msgspec import structs

from assay.files import cells
from assay.files.textfile import read_text
from assay.providers import Request, open_provider
from assay.providers.base import ToolReply
from assay.providers.chat import ChatProvider
from assay.providers.replies import held_to_finish, problem_with
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.results import Reply, Unknown
from assay.records.rows import Message, Prediction, Usage
from assay.targets.base import Target, Turn, failure
from assay.targets.signals import cut_off
from assay.targets.spec import TargetSpec, TextFile
from assay.targets.templates import Template


class ModelTarget(Target):
    reusable = True

    def __init__(self, spec: TargetSpec, folder: Path) -> None:
        assert spec.model
        if spec.model.recorded:
            raise InputError(t("Give saved answers as 'predictions'."))
        self._spec, self._provider = spec, open_provider(spec.model, folder)
        if isinstance(self._provider, ChatProvider) and spec.model.temperature is None:
            # A judge is held at 0. A product is tested as it samples, or its repeats would all be alike.
            self._provider.settings.pop("temperature", None)

        def source(given: str | TextFile) -> str:
            return given if isinstance(given, str) else read_text(folder / given.file)

        prompt = spec.prompt or "{{input}}"
        messages = [Message("system", source(spec.system))] if spec.system else []
        messages += prompt if isinstance(prompt, tuple) else [Message("user", source(prompt))]
        self._messages = [(message.role, Template(message.content)) for message in messages]
        names = {name for _, template in self._messages for name in template.names}
        if not names:
            raise InputError(t("Nothing of the case is sent. Use a variable such as {name}.", name="{{input}}"))
        self._places_history, self.uses = "history" in names, {*names, "history"}

    def identity(self) -> Any:
        """Return what settles a prediction, apart from its request."""
        return [self._provider.identity(), self._provider.source(), self._spec.version]

    def depends_on(self) -> dict[str, str]:
        """Return what a Python function that stands for the model has read."""
        return self._provider.depends_on()

    def most_usage(self, request: Request) -> Usage:
        """Return the most tokens that the model could bill for this request."""
        return self._provider.most_usage(request)

    def prepare(self) -> None:
        self._provider.prepare()

    def request(self, turn: Turn) -> Request:
        variables = turn.variables()
        *opening, last = (Message(role, template.text(variables)) for role, template in self._messages)
        history = () if self._places_history else turn.history
        return Request("", "", messages=(*opening, *history, last), tools=self._spec.tools)

    async def send(self, request: Request) -> Prediction:
        """Ask the model. A prediction that was made without the suite's temperature says so."""
        reply = held_to_finish(await self._provider.complete(request))
        prediction, wanted = prediction_from(reply), self._provider.spec.temperature
        if wanted is not None and reply.parameters and "temperature" not in reply.parameters:
            return structs.replace(prediction, extra=prediction.extra | {"refused_temperature": wanted})
        return prediction

    def is_final(self, failed: Prediction) -> bool:
        """Tell a reply that was cut off from a call that failed, which has no latency."""
        return failed.latency_ms is not None

    async def close(self) -> None:
        await self._provider.close()


def prediction_from(reply: Reply) -> Prediction:
    """Turn a model's reply into a prediction. Declining is an answer, but being stopped part way is not."""
    if reply.error:
        prediction = failure(reply.error)
    elif reply.problem and not (reply.problem is Unknown.REFUSED and not problem_with(reply.finish)):
        prediction = failure(cut_off(reply.finish or reply.problem), reply.text)
    else:
        calls = reply.tool_calls if isinstance(reply, ToolReply) else ()
        named = [cells.plain(call | {"arguments": cells.structured(call["arguments"])}) for call in calls]
        prediction = Prediction("", reply.text, tool_calls=named)
    extra = {key: value for key, value in (("model", reply.model), ("reasoning", reply.reasoning)) if value}
    latency_ms = None if reply.error else reply.latency_ms
    return structs.replace(prediction, latency_ms=latency_ms, usage=reply.usage, extra=extra)
