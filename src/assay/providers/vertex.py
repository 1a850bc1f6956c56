"""Gemini and Claude on Google Cloud's Vertex AI, with the credentials that google-auth finds."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from assay.providers.anthropic import AnthropicProvider
from assay.providers.base import ModelSpec, Request
from assay.providers.chat import ChatProvider
from assay.providers.credentials import Signer, cloud_library
from assay.providers.gemini import GeminiProvider
from assay.records.errors import InputError
from assay.records.messages import t

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


def _region(spec: ModelSpec) -> str:
    return spec.region or os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"


def _base_url(region: str) -> str:
    if region in ("us", "eu"):
        return f"https://aiplatform.{region}.rep.googleapis.com"
    return f"https://{'' if region == 'global' else f'{region}-'}aiplatform.googleapis.com"


class _OnVertex(ChatProvider):
    """What differs when a model is called through Vertex: its address, and how calls are authorised."""

    own_keys = ("region", "project")
    signs_in = True
    _project_of_credentials: str | None = None

    def signer(self) -> Signer:
        """Use the application default credentials, and renew their token when it nears its end."""
        credentials, self._project_of_credentials = cloud_library("google.auth", "vertex").default(scopes=[_SCOPE])
        http = cloud_library("google.auth.transport.requests", "vertex").Request()

        def sign(url: str, body: bytes) -> dict[str, str]:
            if not credentials.valid:
                credentials.refresh(http)
            payer = {"X-Goog-User-Project": credentials.quota_project_id} if credentials.quota_project_id else {}
            return {"Authorization": f"Bearer {credentials.token}", **payer}

        return sign

    def usual_headers(self, key: str) -> dict[str, str]:
        """Send the variable that `api_key_env` names, if any, as an access token."""
        return ChatProvider.usual_headers(self, key)

    def prepare(self) -> None:
        """Sign in, and check that the project is known."""
        super().prepare()
        self.url()

    def model_url(self, publisher: str, version: str = "v1") -> str:
        """Return the model's address. A tuned model is named by its whole path, which starts with `projects/`."""
        root, name = f"{self.base_url.removesuffix('/v1')}/{version}", quote(self.name, safe="/@")
        if name.startswith("projects/"):
            return f"{root}/{name}"
        project = self.spec.project or os.environ.get("GOOGLE_CLOUD_PROJECT") or self._project_of_credentials
        if not project:
            raise InputError(t("Give '{key}', or set {name}.", key="project", name="GOOGLE_CLOUD_PROJECT"))
        place = f"projects/{quote(project, safe=':')}/locations/{_region(self.spec)}"
        return f"{root}/{place}/publishers/{publisher}/models/{name}"


class _Gemini(_OnVertex, GeminiProvider):
    key_envs = ("",)

    def url(self) -> str:
        return self.model_url("google", self.spec.api_version or "v1") + ":generateContent"


class _Claude(_OnVertex, AnthropicProvider):
    key_env = ""
    version_with_sampling = "vertex-2023-10-16"

    def url(self) -> str:
        return self.model_url("anthropic") + ":rawPredict"

    def body(self, request: Request, settings: dict[str, Any]) -> dict[str, Any]:
        body = {"anthropic_version": self.version, **super().body(request, settings)}
        del body["model"]
        return body


def open_vertex(spec: ModelSpec, folder: Path) -> ChatProvider:
    """Build the provider for a model on Vertex, where Claude keeps Anthropic's API."""
    kind = _Claude if (spec.name or "").startswith("claude") else _Gemini
    return kind(spec, folder, spec.base_url or _base_url(_region(spec)))
