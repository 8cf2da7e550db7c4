"""Provider errors that callers handle differently from a plain `ProviderError`."""

from hub.core.errors import ProviderError


class ContextLengthError(ProviderError):
    """The request exceeded the model's context window."""


class ModelLoadingError(ProviderError):
    """The model is still being downloaded or loaded."""


class TtsMismatchError(ProviderError):
    """The synthesized speech differs from the input text. Raised after the last audio chunk."""
