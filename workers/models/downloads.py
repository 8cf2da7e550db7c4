"""The files of the built-in models, and their download from Hugging Face."""

import io
import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from hub.core.settings import get_settings

type ProgressReporter = Callable[[str], object]

REQUIRED_PACKAGES = ("huggingface_hub", "piper_tts", "tokenizers")
# httpcore2 passes its connect timeout to epoll, which takes milliseconds as a 32-bit integer.
MAX_CONNECT_TIMEOUT_SECONDS = (2**31 - 1) // 1000


class ModelDownloadError(Exception):
    """A model could not be downloaded. The message is one line for the operator."""


class ModelRepository(NamedTuple):
    name: str
    revision: str  # Pinned, because the retrieval bot's thresholds were tuned on these weights.

    def get_file(self, name: str) -> ModelFile:
        return ModelFile(self, name)

    @property
    def directory(self) -> Path:
        return get_settings().models_dir / self.name


class ModelFile(NamedTuple):
    repository: ModelRepository
    name: str

    @property
    def path(self) -> Path:
        return self.repository.directory / self.name


_MOONSHINE = ModelRepository("onnx-community/moonshine-base-ONNX", "b1e9b6aae3c3c7298f10c3798393fdf38e8fbbad")
_MINILM = ModelRepository("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9")
_MULTILINGUAL = ModelRepository(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
)
_PIPER = ModelRepository("rhasspy/piper-voices", "787e2bde51f316fdd6727dbe37b765f37c766413")


def get_voice_files(name: str) -> tuple[ModelFile, ModelFile]:
    """Return the weights and the config file of a Piper voice, such as en_US-john-medium."""
    weights = f"{name[:2]}/{name.replace('-', '/')}/{name}.onnx"
    return _PIPER.get_file(weights), _PIPER.get_file(f"{weights}.json")


STT_FILES = (
    _MOONSHINE.get_file("onnx/encoder_model.onnx"),  # The quantized encoder is less accurate, and no faster.
    _MOONSHINE.get_file("onnx/decoder_model_merged_quantized.onnx"),
    _MOONSHINE.get_file("tokenizer.json"),
)
EMBEDDING_FILES = _MINILM.get_file("onnx/model_quantized.onnx"), _MINILM.get_file("tokenizer.json")
VOICE_FILES = {
    "ljspeech": get_voice_files("en_US-ljspeech-medium"),
    "john": get_voice_files("en_US-john-medium"),
}
# Downloaded on first use.
MULTILINGUAL_FILES = _MULTILINGUAL.get_file("model.safetensors"), _MULTILINGUAL.get_file("tokenizer.json")
DEFAULT_FILES = (*STT_FILES, *EMBEDDING_FILES, *(file for pair in VOICE_FILES.values() for file in pair))


def download_missing_files(files: tuple[ModelFile, ...] = DEFAULT_FILES) -> None:
    """Download those of `files` that are missing. Downloads are atomic, so an existing file is complete."""
    if not all(map(find_spec, REQUIRED_PACKAGES)):
        raise ModelDownloadError(
            "The built-in models need the extra `local`: install aihub[local], or start with --no-models."
        )
    missing_files = [file for file in files if not file.path.exists()]
    if missing_files:
        print(f"Downloading built-in models into {get_settings().models_dir}.", flush=True)
    for file in missing_files:
        download_file(file)


def download_file(file: ModelFile, on_progress: Callable[[float], object] | None = None) -> None:
    """Download `file`, passing the completed fraction to `on_progress`, or else showing a progress bar."""
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # Otherwise each retry logs a long warning.
    from huggingface_hub import constants, hf_hub_download

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_CONNECT_TIMEOUT_SECONDS)
    repository = file.repository
    try:
        hf_hub_download(
            repository.name,
            file.name,
            revision=repository.revision,
            local_dir=repository.directory,
            tqdm_class=_create_progress_bar_class(on_progress) if on_progress else None,
        )
    except Exception as error:  # HTTP, the transfer library and the file system share no exception type.
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise ModelDownloadError(
            f"Cannot download {file.name} of {repository.name} into {get_settings().models_dir}: {cause}. "
            "Try again, or start with --no-models."
        ) from None


def _create_progress_bar_class(on_progress: Callable[[float], object]) -> Any:
    """Return a tqdm subclass that prints nothing and calls `on_progress`."""
    from tqdm import tqdm

    class CallbackProgressBar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": False, "file": io.StringIO()})

        def display(self, *_: Any, **__: Any) -> None:
            if self.total:
                on_progress(self.n / self.total)

    return CallbackProgressBar
