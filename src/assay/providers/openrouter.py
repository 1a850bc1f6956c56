"""OpenRouter. Its errors are read in `openai.py`, since suites also reach it as `openai` with a `base_url`."""

from pathlib import Path
from typing import Any

from assay.providers.base import ModelSpec, Request
from assay.providers.openai import OpenAIProvider


class OpenRouterProvider(OpenAIProvider):
    """Any model on OpenRouter, named as `vendor/model`."""

    def __init__(self, spec: ModelSpec, folder: Path) -> None:
        super().__init__(spec, folder)
        # Claude caches only what is marked. The other vendors' models cache a repeated opening unasked.
        self.marks_cache = self.name.startswith("anthropic/")

    def with_cached_rubric(self, request: Request, kind: str) -> dict[str, Any]:
        """Mark the rubric in Anthropic's way, which OpenRouter passes on."""
        block = {"type": kind, "text": request.system, "cache_control": {"type": "ephemeral"}}
        return {"messages": [{"role": "system", "content": [block]}, *request.chat[1:]]}
