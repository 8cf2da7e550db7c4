"""Error mappings for ElevenLabs."""

from typing import Self

import orjson

from hub.providers.error_mapping import (
    ACCESS_DENIED,
    BAD_REQUEST,
    INVALID_API_KEY,
    NO_CREDIT,
    RATE_LIMITED,
    SERVER_ERROR,
    ErrorMapping,
    VendorApiError,
)

_AGENT_NOT_FOUND = ErrorMapping("does not know this agent. Copy the Agent ID from its dashboard.")
_VOICE_NOT_FOUND = ErrorMapping(
    "does not know this voice. Check its ID, and that it is among the account's voices."
)
_CONVERSATION_REFUSED = ErrorMapping("refused the conversation. Check the agent's settings in its dashboard.")
_REJECTION_CLOSE_CODES = (1002, 1003, 1008, 3000)


class ElevenLabsApiError(VendorApiError):
    # Several of these codes come with HTTP 401, although the key is valid.
    mappings = {
        **dict.fromkeys(("auth_error", "invalid_api_key"), INVALID_API_KEY),
        **dict.fromkeys(("missing_permissions", "insufficient_permissions"), ACCESS_DENIED),
        **dict.fromkeys(("quota_exceeded", "insufficient_credits", 402), NO_CREDIT),
        **dict.fromkeys(("rate_limited", "commit_throttled", "too_many_concurrent_requests"), RATE_LIMITED),
        **dict.fromkeys(("input_error", "invalid_request", "chunk_size_exceeded"), BAD_REQUEST),
        **dict.fromkeys(("agent_not_found", "document_not_found"), _AGENT_NOT_FOUND),
        "voice_not_found": _VOICE_NOT_FOUND,
        "system_busy": SERVER_ERROR,
        "conversation_refused": _CONVERSATION_REFUSED,
        "unaccepted_terms": ErrorMapping(
            "needs its terms for Scribe to be accepted. Do that in its dashboard."
        ),
        "session_time_limit_exceeded": ErrorMapping(
            "ended a stream that had reached its limit.", retryable=True
        ),
        "insufficient_audio_activity": ErrorMapping(
            "ended a stream that had too little sound.", retryable=True
        ),
    }

    @classmethod
    def from_body(cls, status: int, body: bytes) -> Self:
        try:
            detail = orjson.loads(body)["detail"]
            if isinstance(detail, list):  # One validation error per field.
                return cls("; ".join(f"{error['loc'][-1]}: {error['msg']}" for error in detail), status)
            if isinstance(detail, dict):  # Legacy errors have their code in `status`.
                candidates = [str(detail.get(name)) for name in ("status", "code")]
                code = next((candidate for candidate in candidates if candidate in cls.mappings), "")
                return cls({"message": detail.get("message"), "code": code}, status)
            return cls(detail, status)
        except ValueError, LookupError, TypeError:
            return cls("", status)

    @classmethod
    def from_close_frame(cls, close_code: int, reason: str) -> Self:
        """Build from a WebSocket close frame, which is how an agent's connection reports errors."""
        if "quota" in reason.lower():
            code = "quota_exceeded"
        elif close_code in _REJECTION_CLOSE_CODES:
            code = "conversation_refused"
        else:
            code = ""
        return cls({"message": f"closed with {close_code} {reason}", "code": code})
