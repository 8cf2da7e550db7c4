"""The registry of on-demand models, with the download, conversion and loading of each."""

import fcntl
import os
import shutil
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from workers.models import downloads
from workers.models.downloads import ModelRepository, ProgressReporter


class InferenceEngine(Protocol):
    def run(self, request: Any, send: Callable[[Any], bool]) -> None:
        """Pass each response to `request` to `send`, and stop early if that returns False."""


class ModelFamily(NamedTuple):
    """A model architecture. Modules are given by name, so that only the subprocess imports its runtime."""

    converter_module: str
    engine_module: str
    engine_class: str
    required_packages: tuple[str, ...]
    config_files: tuple[str, ...]  # Downloaded with the weights.


WHISPER = ModelFamily(
    converter_module="whisper_converter",
    engine_module="whisper",
    engine_class="WhisperEngine",
    required_packages=("ctranslate2",),
    config_files=("config.json", "generation_config.json", "tokenizer.json"),
)
LLAMA = ModelFamily(
    converter_module="llama_converter",
    engine_module="llama",
    engine_class="LlamaEngine",
    required_packages=("gguf", "xllamacpp"),
    config_files=("config.json", "tokenizer.json"),
)


class OnDemandModel(NamedTuple):
    family: ModelFamily
    repository: ModelRepository

    @property
    def label(self) -> str:
        return self.repository.name.partition("/")[2]

    @property
    def directory(self) -> Path:
        """The directory of the converted model, which exists only once conversion is complete."""
        return self.repository.directory / f"converted-{self.repository.revision[:8]}"

    def download_and_convert(self, report_progress: ProgressReporter) -> None:
        """Download and convert the model, unless that has been done."""
        if not all(map(find_spec, self.family.required_packages)):
            raise downloads.ModelDownloadError(f"{self.label} needs the extra `local`: install aihub[local].")
        if self.directory.exists():
            return
        source = self.repository.directory
        source.mkdir(parents=True, exist_ok=True)
        with (source / "lock").open("w") as lock:
            report_progress(f"Downloading {self.label}…")
            fcntl.flock(lock, fcntl.LOCK_EX)  # Another process may be converting the same model.
            if not self.directory.exists():
                self._convert_weights(source, report_progress)

    def load_engine(self) -> InferenceEngine:
        # An idle OpenMP thread that spins would take CPU time from the media processes.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        module = import_module(f"{__package__}.{self.family.engine_module}")
        engine: InferenceEngine = getattr(module, self.family.engine_class)(self.directory)
        return engine

    def _convert_weights(self, source: Path, report_progress: ProgressReporter) -> None:
        weights = self.repository.get_file("model.safetensors")
        for name in self.family.config_files:
            downloads.download_file(self.repository.get_file(name), lambda fraction: None)
        downloads.download_file(
            weights, lambda fraction: report_progress(f"Downloading {self.label}… {fraction:.0%}")
        )
        staging_directory = source / "converting"
        shutil.rmtree(staging_directory, ignore_errors=True)
        staging_directory.mkdir()
        converter = import_module(f"{__package__}.{self.family.converter_module}")
        for fraction in converter.convert_weights(source, staging_directory):
            report_progress(f"Converting {self.label}… {fraction:.0%}")
        shutil.copy(source / "tokenizer.json", staging_directory)
        staging_directory.rename(self.directory)
        weights.path.unlink()  # The original is three to four times the size of the converted model.


ON_DEMAND_MODELS = {
    model.label.lower(): model
    for model in (
        OnDemandModel(
            WHISPER, ModelRepository("openai/whisper-small", "973afd24965f72e36ca33b3055d56a652f456b4d")
        ),
        OnDemandModel(
            WHISPER, ModelRepository("openai/whisper-base", "e37978b90ca9030d5170a5c07aadb050351a65bb")
        ),
        OnDemandModel(
            WHISPER, ModelRepository("openai/whisper-tiny", "169d4a4341b33bc18d8881c4b69c2e104e1cc0af")
        ),
        OnDemandModel(
            LLAMA,
            ModelRepository(
                "HuggingFaceTB/SmolLM2-1.7B-Instruct", "31b70e2e869a7173562077fd711b654946d38674"
            ),
        ),
        OnDemandModel(
            LLAMA,
            ModelRepository(
                "HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac"
            ),
        ),
    )
}
