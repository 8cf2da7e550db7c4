"""Error mappings for Deepgram."""

from collections.abc import Mapping
from typing import ClassVar, Self

import orjson

from hub.providers import error_mapping
from hub.providers.error_mapping import NO_CREDIT, ErrorMapping


class DeepgramApiError(error_mapping.VendorApiError):
    mappings: ClassVar[Mapping[str | int, ErrorMapping]] = {402: NO_CREDIT}

    @classmethod
    def from_body(cls, status: int, body: bytes) -> Self:
        try:
            document = orjson.loads(body)
            return cls(document.get("err_msg") or document.get("message"), status)
        except ValueError, AttributeError:
            return cls("", status)
