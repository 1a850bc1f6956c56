import pytest
from support.promptfoo import echo_or_judge


@pytest.fixture
def openai(server, monkeypatch):
    """The scripted server, where promptfoo's `openai:` providers look for it."""
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.respond = echo_or_judge
    return server
