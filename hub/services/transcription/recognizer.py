"""A batch STT client that is configured with a tenant's provider, model, language and prompt."""

import hashlib
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Self

from hub.cdr.usage_counter import UsageCounter
from hub.config.provider import Provider
from hub.config.speech_features import BatchTranscriptionConfig
from hub.db.tables import ResourceRow
from hub.db.tenant_scope import TenantScope
from hub.providers.base import AiProvider
from hub.providers.stt import ChunkTranscript
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.schema.model_configs import BatchSttConfig

MIN_ECHO_CHARS = 25  # A run of the prompt this long is unlikely to be a coincidence.
MIN_SIMILARITY_RATIO = 0.6


@dataclass(frozen=True)
class BatchRecognizer:
    vendor: AiProvider
    stt_config: BatchSttConfig

    @classmethod
    def from_settings(cls, tenant_scope: TenantScope, settings: BatchTranscriptionConfig) -> Self:
        row = tenant_scope.find_row(ResourceRow, kind=Provider.kind, key=settings.provider)
        if not row:
            raise InvalidInputError(
                ValidationIssue((), "Transcription has no provider. Choose one in its settings.")
            )
        vendor = Provider.parse(row.document).create_client()
        stt_config = settings.stt_config
        if not vendor.stt_class.capabilities.detects_language:
            stt_config = stt_config.with_default_language(tenant_scope.tenant.profile.language)
        return cls(vendor, stt_config)

    @property
    def model(self) -> str:
        return self.vendor.resolve_model(self.stt_config)

    @property
    def fingerprint(self) -> str:
        """A hash of the settings that affect the transcript. Credentials are not among them."""
        settings = (
            self.vendor.info.key,
            self.vendor.client.url,
            self.model,
            self.stt_config.language,
            self.stt_config.prompt,
        )
        return hashlib.sha256(repr(settings).encode()).hexdigest()[:16]

    def attach_usage_counter(self, usage_counter: UsageCounter) -> Self:
        return replace(self, vendor=self.vendor.with_metering(self.stt_config.provider, usage_counter))

    def transcribe_chunk(self, ulaw: bytes) -> ChunkTranscript:
        """Transcribe `ulaw`, guarding against a model that hallucinates its prompt for noise.

        Callers may really say those words, so a suspected echo is checked by a request without the prompt.
        """
        transcript = self.vendor.stt.transcribe_chunk(self.stt_config, ulaw)
        if not is_prompt_echo(_get_text(transcript), self.stt_config.prompt):
            return transcript
        unprompted = self.vendor.stt.transcribe_chunk(self.stt_config.model_copy(update={"prompt": ""}), ulaw)
        prompted_text = _normalize_text(_get_text(transcript))
        unprompted_text = _normalize_text(_get_text(unprompted))
        similarity = SequenceMatcher(None, prompted_text, unprompted_text, autojunk=False).ratio()
        return transcript if similarity >= MIN_SIMILARITY_RATIO else unprompted


def is_prompt_echo(text: str, prompt: str) -> bool:
    """Return whether `text` is mostly `prompt`, a long part of it, or repetitions of it."""
    normalized_text = _normalize_text(text)
    normalized_prompt = _normalize_text(prompt)
    if not normalized_prompt or len(normalized_text) < min(len(normalized_prompt), MIN_ECHO_CHARS):
        return False
    return normalized_text in normalized_prompt * (len(normalized_text) // len(normalized_prompt) + 2) or (
        normalized_prompt in normalized_text and len(normalized_text) < 2 * len(normalized_prompt)
    )


def _get_text(transcript: ChunkTranscript) -> str:
    return " ".join(segment.text for segment in transcript.segments)


def _normalize_text(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
