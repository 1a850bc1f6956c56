"""OpenAI's models on Azure, with a key or with Microsoft Entra ID."""

import os
import re
from urllib.parse import quote

from assay.providers.credentials import Signer, cloud_library
from assay.providers.headers import is_sendable
from assay.providers.openai import OpenAIProvider
from assay.records.errors import InputError
from assay.records.messages import t

_SCOPE = "https://cognitiveservices.azure.com/.default"
_TOKEN_ENV = "AZURE_OPENAI_AD_TOKEN"
_FIRST_VERSION_WITH_RESPONSES = "2025-03"


class AzureProvider(OpenAIProvider):
    """A deployment on Azure. Its name need not tell which model it serves."""

    signs_in = True

    def url(self) -> str:
        """Return the address in the dated API if the suite names a version, and otherwise in `v1`."""
        root, version = re.sub(r"/openai(/v1)?$", "", self.base_url) + "/openai", quote(self.spec.api_version or "")
        if self.uses_responses:
            is_dated = version >= _FIRST_VERSION_WITH_RESPONSES
            return f"{root}/responses?api-version={version}" if is_dated else f"{root}/v1/responses"
        if version:
            return f"{root}/deployments/{quote(self.name, safe='')}/chat/completions?api-version={version}"
        return f"{root}/v1/chat/completions"

    def usual_headers(self, key: str) -> dict[str, str]:
        """Send the key in Azure's own header."""
        return {"api-key": key} if key else {}

    def signer(self) -> Signer:
        """Use the token in the environment, or else tokens that azure-identity finds and renews."""
        given = os.environ.get(_TOKEN_ENV, "").strip()
        if not is_sendable(given):
            raise InputError(t("Set the environment variable {name}.", name=_TOKEN_ENV))
        if given:
            return lambda url, body: {"Authorization": f"Bearer {given}"}
        identity = cloud_library("azure.identity", "azure")
        token = identity.get_bearer_token_provider(identity.DefaultAzureCredential(), _SCOPE)
        return lambda url, body: {"Authorization": f"Bearer {token()}"}
