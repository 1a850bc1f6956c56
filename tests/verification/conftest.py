import pytest

from assay.files.seal import KEY_VARIABLE, SigningKey, new_secret


@pytest.fixture
def signer(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, new_secret())
    return SigningKey.from_environment().signer
