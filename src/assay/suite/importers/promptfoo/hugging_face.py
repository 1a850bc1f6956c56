"""promptfoo's `huggingface:text-generation` provider, on Assay's own HTTP target."""

import os

from assay.records.messages import t
from assay.records.rows import Case
from assay.suite.importers.promptfoo.models import key_variable
from assay.suite.importers.promptfoo.reading import Node
from assay.suite.importers.promptfoo.templates import js_json, render
from assay.targets import TargetSpec
from assay.targets.base import Turn
from assay.targets.http import HttpRequest, HttpTarget
from assay.targets.spec import HttpSpec

TEXT_GENERATION = ("huggingface:text-generation:", "hf:text-generation:")
_MODELS = "https://router.huggingface.co/hf-inference/models/"
_PARAMETERS = (
    "top_k", "top_p", "temperature", "repetition_penalty", "max_new_tokens", "max_time", "return_full_text",
    "num_return_sequences", "do_sample", "use_cache", "wait_for_model",
)  # fmt:skip


class TextGeneration(HttpTarget):
    """A model that continues a text, at Hugging Face or at the config's `apiEndpoint`."""

    def __init__(self, name: str, config: Node) -> None:
        given = dict(config.value)
        key, url = given.pop("apiKey", None), given.pop("apiEndpoint", None) or _MODELS + name.split(":", 2)[2]
        for stray in given.keys() - set(_PARAMETERS):
            raise config[stray].error(t("This key is not supported. {hint}", hint=""))
        self._parameters = {"return_full_text": False} | render(given, {})
        variable = key_variable(str(key), config) if key else next(filter(os.getenv, ("HF_TOKEN", "HF_API_TOKEN")), "")
        headers = {"Content-Type": "application/json"}
        if variable and not config.reading.plan_only:
            headers["Authorization"] = "Bearer {{env." + variable + "}}"
        response = {"answer": "not_null(generated_text, [0].generated_text)"}
        super().__init__(TargetSpec(http=HttpSpec(url, "POST", headers, {}), response=response), config.reading.folder)

    def request_for(self, prompt: str) -> HttpRequest:
        """Build the request for one filled prompt."""
        return self.request(Turn(Case("")))._replace(body=js_json({"inputs": prompt, "parameters": self._parameters}))
