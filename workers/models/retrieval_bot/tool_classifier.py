"""Classification of tools into transfers and slot-filling actions, with example utterances for each."""

import re
from dataclasses import dataclass
from typing import Any

from hub.config.tools.base import ORDER_STATUS_TOOL
from hub.providers.events import ToolDefinition
from hub.text import sentence_tokenizer

END_CALL_TOOL = "end_call"
SEARCH_TOOL = "search_knowledge"
MAX_DESCRIPTION_SENTENCES = 24

_TRANSFER_AFFIXES = re.compile(r"^((transfer|forward|connect|route|call|to) )+|( (transfer|tool))+ $")
_MCP_ID = re.compile(r"^mcp_.*?__|_[0-9a-f]{8}$")
_CALLER_SUBJECT = re.compile(r"^.*?\b(caller|customer|user|client|they|someone)\b('s)? ?", re.IGNORECASE)
_TRANSFER_EXAMPLE_TEMPLATES = (
    "{}",
    "the {} department",
    "I would like the {} team or desk",
    "is anyone in {} available",
)
_FIRST_PERSON = {"wants": "want", "needs": "need", "asks": "ask", "has": "have", "is": "am", "says": "say"}


@dataclass(frozen=True)
class BotAction:
    name: str
    label: str  # For example, "sales" for transfer_to_sales.
    examples: tuple[str, ...]  # Utterances that should trigger the action.


class TransferAction(BotAction):
    def is_mentioned(self, text: str) -> bool:
        """Return whether `text` contains the label, also as a word prefix, as in "salesperson"."""
        return bool(re.search(rf"\b{re.escape(self.label)}|\b{re.escape(self.label.rstrip('s'))}\b", text))


@dataclass(frozen=True)
class SlotParameter:
    name: str
    type: str
    description: str


@dataclass(frozen=True)
class SlotFillingAction(BotAction):
    """A tool whose arguments are collected from the caller."""

    parameters: tuple[SlotParameter, ...]  # Only the required ones.


def classify_tools(tools: list[ToolDefinition]) -> list[BotAction]:
    """Classify `tools`. The hub's transfer tools are those with no parameters and no `required` list."""
    return [_classify_tool(tool) for tool in tools if tool.name not in (END_CALL_TOOL, SEARCH_TOOL)]


def _classify_tool(tool: ToolDefinition) -> BotAction:
    name_words = _split_identifier(_MCP_ID.sub("", tool.name))
    label = _TRANSFER_AFFIXES.sub("", f"{name_words} ").strip() or "a colleague"
    sentences = sentence_tokenizer.split_sentences(tool.description, 300)[:MAX_DESCRIPTION_SENTENCES]
    examples = [_to_first_person(sentence) for sentence in sentences]
    properties = tool.parameters.get("properties")
    if not isinstance(properties, dict):
        properties = {}
    if not properties and "required" not in tool.parameters:
        label_examples = [template.format(label) for template in _TRANSFER_EXAMPLE_TEMPLATES]
        return TransferAction(tool.name, label, (*label_examples, *examples))
    if tool.name == ORDER_STATUS_TOOL:
        examples += ["where is my order", "has my parcel been sent"]
    required = tool.parameters.get("required")
    parameters = tuple(
        _parse_parameter(name, schema)
        for name, schema in properties.items()
        if not isinstance(required, list) or name in required
    )
    return SlotFillingAction(tool.name, label, (label, *examples), parameters)


def _parse_parameter(name: str, schema: Any) -> SlotParameter:
    fields = schema if isinstance(schema, dict) else {}
    return SlotParameter(
        name, str(fields.get("type")), str(fields.get("description") or f"the {_split_identifier(name)}")
    )


def _split_identifier(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name.lower()).strip()


def _to_first_person(sentence: str) -> str:
    """Rewrite "The caller wants to buy" as "I want to buy", which is closer to what callers say."""
    if not (subject := _CALLER_SUBJECT.match(sentence)):
        return sentence
    predicate = " ".join(_FIRST_PERSON.get(word, word) for word in sentence[subject.end() :].split())
    return f"{'my' if subject[2] else 'I'} {predicate}"
