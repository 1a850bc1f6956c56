"""One suite with each of several candidates."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from msgspec import structs

from assay.errors import InputError
from assay.importers.names import numbered
from assay.messages import t
from assay.providers import OPENAI_COMPATIBLE, ModelSpec
from assay.suite import Suite
from assay.targets.spec import TextFile


def vary(suite: Suite, candidates: Sequence[Path], models: Sequence[str], prompts: Sequence[Path]) -> dict[str, Suite]:
    """Saved predictions, and then the suite's own candidate with each prompt on each model."""
    suites = [suite.with_predictions("candidate", path) for path in candidates]
    labels = _labels(candidates)
    if models or prompts:
        target = suite.targets.get("candidate")
        if target is None or target.model is None or suite.live:
            raise suite.document.error(t("--model and --prompt need a suite whose candidate is a 'model'."))
        own_models = {name: _model(target.model, name) for name in models} or {"": target.model}
        files = {label: TextFile(str(path.absolute())) for label, path in zip(_labels(prompts), prompts, strict=True)}
        for (name, model), label in product(own_models.items(), files or [""]):
            varied = structs.replace(target, model=model, prompt=files.get(label, target.prompt))
            if model != target.model:
                varied = structs.replace(varied, generator=model.name, price=None)
            spec = structs.replace(suite.spec, candidate=varied)
            suites.append(replace(suite, spec=spec, targets=suite.targets | {"candidate": varied}))
            labels.append(" / ".join(filter(None, (label, name))))
    return dict(zip(numbered(labels), suites, strict=True))


def _labels(paths: Sequence[Path]) -> list[str]:
    stems = [path.stem for path in paths]
    return stems if len(set(stems)) == len(stems) else [path.as_posix() for path in paths]


def _model(own: ModelSpec, given: str) -> ModelSpec:
    """`name`, or `provider:name`. A price is for one model, and an address and a key are for one provider."""
    provider, _, name = given.partition(":")
    if provider not in (*OPENAI_COMPATIBLE, "anthropic"):
        provider, name = own.provider or "", given
    if not name:
        raise InputError(t("A model needs a 'name'."))
    if provider != (own.provider or ""):
        return ModelSpec(provider, name=name, temperature=own.temperature, max_tokens=own.max_tokens)
    return own if name == own.name else structs.replace(own, name=name, price=None)
