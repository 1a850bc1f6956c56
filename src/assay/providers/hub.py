"""Models that run on this machine: a folder, or a name on the Hugging Face hub, with `@revision` to pin it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from assay.files.user_code.functions import describe
from assay.records.errors import InputError, import_extra
from assay.records.messages import t
from assay.records.text import shorten

# Never pickled weights or code: loading either would run whatever the model's author wrote.
MODEL_FILES = ("*.safetensors", "*.json", "*.model", "vocab.txt", "merges.txt")


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turn any failure to load a model into an error that names it."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = shorten(describe(error), 300)
        raise InputError(t("Cannot load the model '{name}': {cause}", name=name, cause=cause)) from error


def model_folder(name: str, beside: Path) -> Path:
    """Return the folder that holds a model's files, downloading them if needed."""
    for module in ("torch", "transformers"):
        # Importing either takes seconds, which a run from stored replies never needs to spend.
        if not find_spec(module):
            import_extra(module, "local")
    if (local := beside / Path(name).expanduser()).is_dir():
        return local
    repository, _, revision = name.partition("@")
    with loading(name):
        hub = import_extra("huggingface_hub", "local")
        config = hub.try_to_load_from_cache(repository, "config.json", revision=revision or None)
        if isinstance(config, str) and any(Path(config).parent.glob("*.safetensors")):
            import_extra("huggingface_hub.utils", "local").disable_progress_bars()
        return Path(hub.snapshot_download(repository, revision=revision or None, allow_patterns=list(MODEL_FILES)))


def load_model(name: str, folder: Path, kind: str) -> tuple[Any, Any]:
    """Load a tokenizer and its model. `kind` names one of the `AutoModel` classes of transformers."""
    transformers = import_extra("transformers", "local")
    transformers.utils.logging.disable_progress_bar()
    with loading(name):
        return (
            transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False),
            getattr(transformers, kind).from_pretrained(folder, use_safetensors=True, trust_remote_code=False).float(),
        )
