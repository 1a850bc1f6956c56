"""promptfoo's providers, called as promptfoo calls them, through Assay's own models and targets."""

import asyncio
import inspect
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from assay.files.user_code.commands import split_command
from assay.files.user_code.functions import call_with_timeout, load_function
from assay.providers.base import Price
from assay.providers.pacing import ms_since
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Prediction, Usage
from assay.suite.importers.promptfoo.assertions import python_reference
from assay.suite.importers.promptfoo.cases import Test
from assay.suite.importers.promptfoo.chats import ConfiguredChat
from assay.suite.importers.promptfoo.hugging_face import TEXT_GENERATION, TextGeneration
from assay.suite.importers.promptfoo.models import PREFIXES, chat_model, provider_entry
from assay.suite.importers.promptfoo.outputs import REPLY_PATHS, from_reply, transformed, with_output
from assay.suite.importers.promptfoo.reading import EvaluateOptions, Node, ProviderEntry
from assay.suite.importers.promptfoo.scripts import (
    Script,
    cause_of,
    file_script,
    read_transform,
    refuse_to_run,
    script_file,
)
from assay.suite.importers.promptfoo.services import ConfiguredService
from assay.suite.importers.promptfoo.templates import js_json, render, with_environment
from assay.targets import TargetSpec, open_target
from assay.targets.base import Target, Turn, failure
from assay.targets.command import CommandTarget
from assay.targets.function import FunctionTarget
from assay.targets.replies import json_object

Requesting = Callable[[str, Test], Any]
_PYTHON_FILE = re.compile(r"(?:file://|python:).*\.py(?::\w+)?")
_JAVASCRIPT_FILE = re.compile(r"(?:file://)?[^:]+\.[cm]?[jt]s")


@dataclass(frozen=True)
class ConfiguredProvider:
    """`request` turns a filled prompt into what `target` sends. `echo` has no target."""

    label: str
    entry: ProviderEntry
    spec: TargetSpec
    """What may be saved with a run."""
    target: Target | None
    request: Requesting
    transform: Script | None

    def is_sent_variables(self, test: Test) -> bool:
        """Tell whether any of a test's variables reaches the provider apart from the prompt."""
        if isinstance(self.target, ConfiguredService):
            return bool(test.variables.keys() & set(re.findall(r"\w+", js_json([self.entry.id, self.entry.config]))))
        return not (self.target is None or self.spec.model or isinstance(self.target, TextGeneration))


class PromptedTarget(Target):
    """One prompt on one provider, with the transforms of the provider and of each test.

    `prompts` holds each test's prompt, or the reason why it cannot be sent. `changed` holds the provider for each test
    that has settings of its own.
    """

    def __init__(
        self,
        provider: ConfiguredProvider,
        changed: Mapping[str, ConfiguredProvider],
        prompts: Mapping[str, str | InputError],
        tests: Mapping[str, Test],
        options: EvaluateOptions,
        *,
        priced: bool,
        plan_only: bool,
    ) -> None:
        self._plan_only, self.test_names, self._changed = plan_only, tuple(prompts), changed
        self._provider, self._target, self._tests = provider, provider.target, tests
        self._price = provider.spec.price if priced else None
        self._delay = (provider.entry.delay or options.delay) / 1000
        self._requests: dict[str, tuple[Any, ...]] = {}
        for name, prompt in prompts.items():
            with tests[name].node.checking():
                self._requests[name] = (
                    self._request(name, prompt) if isinstance(prompt, str) else (None, prompt.problem, None)
                )
        # A transform's file can read other files, whose edits a stored answer would hide.
        from_files = any(script.is_file for name in tests for script in self._transforms(name))
        self.reusable = options.cache and bool(self._target and self._target.reusable) and not from_files

    def _transforms(self, name: str) -> list[Script]:
        return [script for script in (self._provider.transform, self._tests[name].transform) if script]

    def _request(self, name: str, prompt: str) -> tuple[Any, ...]:
        """Return the prompt, any `providerOutput` and what is sent, then whatever else sets this test apart."""
        test, digests = self._tests[name], [script.digest for script in self._transforms(name)]
        request = prompt, test.entry.provider_output, self._changed.get(name, self._provider).request(prompt, test)
        if name in self._changed:
            digests.append(digest(self._changed[name].spec))
        return (*request, name, digests, js_json(test.variables)) if digests else request

    def _target_for(self, request: Sequence[Any]) -> Target | None:
        """Return what answers a request, or None if it needs no call."""
        provider = self._changed.get(request[3], self._provider) if request[3:] else self._provider
        return provider.target if request[1] is None else None

    def identity(self) -> Any:
        """Return what settles a prediction, apart from its request."""
        return [self._target and self._target.identity(), self._price]

    def prepare(self) -> None:
        """Check that the provider, and any model that an assertion asks, can be called."""
        if self._plan_only:
            return
        for target in filter(None, set(map(self._target_for, self._requests.values()))):
            target.prepare()
        for embedder in {one.embedder for test in self._tests.values() for one in test.assertions if one.embedder}:
            embedder.prepare()

    def request(self, turn: Turn) -> Any:
        """Return the request that was built for this case's test."""
        return self._requests[turn.case.extra["test"]]

    async def send(self, request: Any) -> Prediction:
        """Get the provider's output, and transform it."""
        if self._plan_only:
            refuse_to_run()
        prompt, output, call, *transforming = request
        if prompt is None:
            return failure(output)
        target = self._target_for(request)
        if target is None:
            empty = Prediction("", latency_ms=0.0, extra={"prompt": prompt, "cost": 0})
            found = with_output(empty, prompt if output is None else output)
        else:
            found = await target.send(call)
            cost = self._price and self._price.cost(found.usage)
            extra = found.extra | {"prompt": prompt} | ({} if cost is None else {"cost": cost})
            found = structs.replace(found, extra=extra)
            await asyncio.sleep(self._delay)
        if found.error or not (transforming and self._transforms(transforming[0])):
            return found
        return await asyncio.to_thread(self._transformed, found, transforming[0])

    def _transformed(self, found: Prediction, name: str) -> Prediction:
        result = structs.replace(found, raw=found.raw or found.answer)
        try:
            for script in self._transforms(name):
                result = transformed(result, script, self._tests[name].variables)
        except Exception as error:
            failed = failure(f"transform: {cause_of(error)}", found.answer)
            return structs.replace(failed, usage=found.usage, latency_ms=found.latency_ms)
        return result

    def most_usage(self, request: Any) -> Usage:
        """Return the most tokens that the provider could bill. A test with a `providerOutput` makes no call."""
        target = self._target_for(request)
        return target.most_usage(request[2]) if target else Usage(0, 0)

    def is_final(self, failed: Prediction) -> bool:
        """Return whether the provider's error is kept like an answer."""
        return bool(self._target and self._target.is_final(failed))

    async def close(self) -> None:
        """Release the provider's connections."""
        for target in filter(None, {self._target, *(provider.target for provider in self._changed.values())}):
            await target.close()


def read_provider(node: Node, prices: Mapping[str, Price], overrides: Mapping[str, Any]) -> ConfiguredProvider:
    """Read one provider of a config, and open the target that serves it. `overrides` replace a model's settings."""
    entry, config = provider_entry(node)
    with with_environment(node.holding(entry.env)):
        # promptfoo's Ollama reads only its own config.
        return _opened(entry, node, config, prices, {} if entry.id.startswith("ollama:") else overrides)


def _opened(
    entry: ProviderEntry, node: Node, config: Node, prices: Mapping[str, Price], overrides: Mapping[str, Any]
) -> ConfiguredProvider:
    label, spec = entry.label or entry.id.partition("?")[0], TargetSpec()
    merged = config.holding(config.value | dict(overrides))
    is_script = _PYTHON_FILE.fullmatch(entry.id) or _JAVASCRIPT_FILE.fullmatch(entry.id)
    target: Target | None
    request: Requesting
    if model := chat_model(entry, merged, prices, judge=False):
        spec = TargetSpec(model=model, generator=model.name, price=model.price)
        chat = ConfiguredChat(spec, merged, node.reading.folder)
        target, request = chat, lambda prompt, test: chat.request_for(prompt, test.variables)
    elif entry.id == "echo":
        target, request = None, lambda prompt, test: None
    elif re.match(r"https?(?:$|://)", entry.id):
        service = ConfiguredService(entry, config)
        target, request = service, lambda prompt, test: service.request_for(prompt, test.variables)
    elif entry.id.startswith(TEXT_GENERATION):
        generation = TextGeneration(entry.id, config)
        target, request = generation, lambda prompt, test: generation.request_for(prompt)
    elif node.reading.plan_only and (entry.id.startswith("exec:") or is_script):
        if not entry.id.startswith("exec:"):
            script_file(node.holding(entry.id))
        target, request = _NotLoaded(), lambda prompt, test: (prompt, test.context)
    elif entry.id.startswith("exec:"):
        target, request = _command(entry, node)
    elif _PYTHON_FILE.fullmatch(entry.id):
        target, request = _function(entry, node)
    elif _JAVASCRIPT_FILE.fullmatch(entry.id):
        target = _JavaScriptProvider(entry, node)
        request = lambda prompt, test: (prompt, test.context | {"prompt": {"raw": prompt}})  # noqa: E731
    else:
        known = ", ".join(
            [*PREFIXES, "huggingface:text-generation", "echo", "http", "file://*.py", "file://*.js", "exec"]
        )
        raise node.error(t("The provider '{name}' is not supported. Known: {names}.", name=entry.id, names=known))
    transform = read_transform(node.holding(entry.transform)) if entry.transform else None
    return ConfiguredProvider(label, entry, spec, target, request, transform)


class _NotLoaded(Target):
    """A script or a command, in a config that was loaded only for a plan."""

    def request(self, turn: Turn) -> Any:
        return turn.case.input

    async def send(self, request: Any) -> Prediction:
        refuse_to_run()


def _options(entry: ProviderEntry, node: Node) -> dict[str, Any]:
    return {"id": entry.id, "config": render(entry.config, {}) | {"basePath": str(node.reading.folder.resolve())}}


def _command(entry: ProviderEntry, node: Node) -> tuple[Target, Requesting]:
    words = split_command(entry.id.removeprefix("exec:").strip(), node.reading.folder)
    options = js_json(_options(entry, node))
    target = open_target(TargetSpec(command=tuple(words)), node.reading.folder)
    return _Trimmed(target), lambda prompt, test: ([*words, prompt, options, js_json(test.context)], "")


class _Trimmed(Target):
    """promptfoo drops the colours and the outer spaces of a command's output."""

    def __init__(self, target: Target) -> None:
        self._target = target

    def request(self, turn: Turn) -> Any:
        return self._target.request(turn)

    async def send(self, request: Any) -> Prediction:
        found = await self._target.send(request)
        return structs.replace(found, answer=found.answer and re.sub(r"\x1b\[[0-9;]*m", "", found.answer).strip())


class _PythonProvider(FunctionTarget):
    async def send(self, request: Any) -> Prediction:
        found = await super().send(request)
        reply = json_object(found.raw or "")
        return structs.replace(from_reply(reply), latency_ms=found.latency_ms) if reply else found


class _InOtherPython(CommandTarget):
    async def send(self, request: Any) -> Prediction:
        found = await super().send(request)
        if found.error:
            return found
        reply = json_object(found.answer or "") or {}
        return structs.replace(from_reply(reply.get("returned")), latency_ms=found.latency_ms)


def _function(entry: ProviderEntry, node: Node) -> tuple[Target, Requesting]:
    reference, options = python_reference(entry.id, "call_api"), _options(entry, node)
    if python := options["config"].get("pythonExecutable"):
        path, _, function = script_file(node.holding(entry.id))
        words = (
            str(python),
            str(Path(__file__).with_name("python_host.py")),
            str(path.resolve()),
            function or "call_api",
        )
        other = _InOtherPython(TargetSpec(command=words), node.reading.folder)
        return other, lambda prompt, test: (list(words), js_json([prompt, options, test.context]))
    target = _PythonProvider(TargetSpec(python=reference, response=REPLY_PATHS), node.reading.folder)
    names = list(inspect.signature(load_function(reference, node.reading.folder).call).parameters)[1:]
    return target, lambda prompt, test: (prompt, dict(zip(names, (options, test.context), strict=False)))


class _JavaScriptProvider(Target):
    """A class with a `callApi` method. One instance serves the whole run."""

    def __init__(self, entry: ProviderEntry, node: Node) -> None:
        options, self._timeout = _options(entry, node) | {"label": entry.label}, TargetSpec().timeout
        self._script = file_script(node.holding(entry.id), "", options, self._timeout)
        self._settings = digest(options)

    def identity(self) -> Any:
        return [self._script.digest, self._settings]

    def request(self, turn: Turn) -> Any:
        return turn.case.input, {"vars": turn.case.extra}

    async def send(self, request: Sequence[Any]) -> Prediction:
        started = time.perf_counter()
        try:
            reply = await call_with_timeout(partial(self._script.call, *request), timeout=2 * self._timeout)
        except Exception as error:
            return failure(cause_of(error))
        return structs.replace(from_reply(reply), latency_ms=ms_since(started))
