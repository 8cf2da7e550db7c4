"""The settings of xAI's realtime models, which enable its server-side search tools."""

import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import BeforeValidator, Field

from hub.providers.client import JsonDict
from hub.providers.common.keyterms import join_lines
from hub.schema.base import ConfigModel, MultilineStr, TextArea, ValidationIssue

MAX_HANDLES = 20
MAX_COLLECTIONS = 10

ListText = Annotated[MultilineStr, TextArea(2), BeforeValidator(join_lines)]


class XaiRealtimeSettings(ConfigModel):
    web_search: bool = Field(False, title="Web search", description="Lets the agent search the web.")
    allowed_x_handles: ListText = Field(
        "",
        max_length=1000,
        title="X search allowed handles",
        description="The only accounts whose posts the agent may search, one on each line. Empty for none.",
    )
    collection_ids: ListText = Field(
        "",
        max_length=2000,
        title="Collection IDs",
        description="Collections in your xAI account that the agent may search, one on each line.",
    )
    max_results: int = Field(
        10,
        ge=1,
        le=50,
        title="Max number of results from collections",
        description="More gives broader context, and fewer gives more focused answers.",
    )

    def iter_issues(self) -> Iterator[ValidationIssue]:
        handles = _parse_list(self.allowed_x_handles)
        if not all(re.fullmatch(r"[A-Za-z0-9_]{1,15}", handle) for handle in handles):
            yield ValidationIssue(
                ("allowed_x_handles",), "A handle has up to 15 letters, digits and underscores."
            )
        if len(handles) > MAX_HANDLES:
            yield ValidationIssue(("allowed_x_handles",), f"Give at most {MAX_HANDLES}.")
        if len(_parse_list(self.collection_ids)) > MAX_COLLECTIONS:
            yield ValidationIssue(("collection_ids",), f"Give at most {MAX_COLLECTIONS}.")

    def iter_search_tools(self) -> Iterator[JsonDict]:
        if self.web_search:
            yield {"type": "web_search"}
        if handles := _parse_list(self.allowed_x_handles):
            yield {"type": "x_search", "allowed_x_handles": handles}
        if collection_ids := _parse_list(self.collection_ids):
            yield {
                "type": "file_search",
                "vector_store_ids": collection_ids,
                "max_num_results": self.max_results,
            }


def _parse_list(text: str) -> list[str]:
    """Split `text` at whitespace and commas into unique items, each without a leading `@`."""
    return list(dict.fromkeys(item.removeprefix("@") for item in re.findall(r"[^\s,]+", text)))
