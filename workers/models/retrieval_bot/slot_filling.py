"""Slot filling: asks for each required tool argument, and calls the tool only after confirmation."""

import json
import re
from typing import Any

from hub.config.tools.base import ORDER_STATUS_TOOL
from workers.models.retrieval_bot import responses
from workers.models.retrieval_bot.dialogue_state import BotReply, DialogueTurn
from workers.models.retrieval_bot.tool_classifier import SlotFillingAction, SlotParameter
from workers.models.retrieval_bot.utterance_parser import ParsedUtterance

MAX_SPOKEN_RESULT_CHARS = 400
_DIGIT_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")

type SlotValue = str | float | bool


def continue_slot_filling(action: SlotFillingAction, turns: list[DialogueTurn]) -> BotReply | None:
    """Return the next step of `action`, or None if the last turn was not part of its slot filling."""
    agent_text, caller_text = turns[-1]
    utterance = ParsedUtterance.parse(caller_text)
    slots = _collect_slots(action, turns)
    if agent_text == _format_confirmation(action, slots):
        if utterance.is_affirmative:
            return BotReply(tool=action.name, arguments=slots)
        return None if utterance.request else BotReply(responses.ALL_RIGHT)
    if not _find_requested_parameter(action, agent_text):
        return None
    return BotReply(responses.ALL_RIGHT) if utterance.is_cancellation else build_next_step(action, slots)


def build_next_step(action: SlotFillingAction, slots: dict[str, SlotValue]) -> BotReply:
    """Ask for the first missing slot, or ask for confirmation if all are filled."""
    if action.name == ORDER_STATUS_TOOL:  # Read-only, so it needs no confirmation.
        return BotReply(tool=action.name)
    missing_parameters = [parameter for parameter in action.parameters if parameter.name not in slots]
    return BotReply(
        _format_question(action, missing_parameters[0])
        if missing_parameters
        else _format_confirmation(action, slots)
    )


def build_result_reply(result: str) -> BotReply:
    """Speak a short tool `result`, which is text or a JSON object with scalar fields."""
    try:
        parsed: Any = json.loads(result)
    except ValueError, RecursionError:
        parsed = result
    if isinstance(parsed, dict) and parsed.keys() == {"say"}:
        return BotReply(str(parsed["say"]))
    if isinstance(parsed, dict) and parsed.keys() == {"status", "body"}:
        return build_result_reply(
            str(parsed["body"]) if str(parsed["status"]).startswith("2") else '{"error": ""}'
        )
    if isinstance(parsed, dict):
        if "error" in parsed:
            return BotReply(f"{responses.TOOL_FAILED} {responses.ANYTHING_ELSE}")
        scalar_fields = {name: value for name, value in parsed.items() if type(value) in (str, int, float)}
        parsed = ". ".join(
            f"{name.replace('_', ' ').capitalize()}: {value}" for name, value in scalar_fields.items()
        )
    if isinstance(parsed, str) and 0 < len(parsed.strip()) <= MAX_SPOKEN_RESULT_CHARS and "<" not in parsed:
        text = parsed.strip().rstrip(".") + "."
    else:
        text = responses.TOOL_SUCCEEDED
    return BotReply(f"{text} {responses.ANYTHING_ELSE}")


def _collect_slots(action: SlotFillingAction, turns: list[DialogueTurn]) -> dict[str, SlotValue]:
    """Return the slot values from the latest consecutive run of `action`'s questions."""
    slots: dict[str, SlotValue] = {}
    if not _find_requested_parameter(action, turns[-1].agent_text):
        turns = turns[:-1]  # The last turn may be the confirmation.
    for agent_text, caller_text in reversed(turns):
        if not (parameter := _find_requested_parameter(action, agent_text)):
            break
        if (value := _parse_slot_value(parameter, caller_text)) is not None:
            slots = {parameter.name: value} | slots
    return slots


def _parse_slot_value(parameter: SlotParameter, caller_text: str) -> SlotValue | None:
    if parameter.type == "boolean":
        utterance = ParsedUtterance.parse(caller_text)
        return utterance.is_affirmative if utterance.is_affirmative or utterance.is_negative else None
    text = caller_text.removeprefix("DTMF: ").strip(" .#")
    digits = "".join(
        str(_DIGIT_WORDS.index(word)) if word in _DIGIT_WORDS else word
        for word in re.split(r"[ ,-]+", text.lower())
    )
    if parameter.type not in ("integer", "number"):
        return digits if digits.isdecimal() else text or None
    numbers = re.findall(r"\d{1,15}(?:\.\d+)?", digits)
    if len(numbers) != 1:
        return None
    if "." not in numbers[0]:
        return int(numbers[0])
    return float(numbers[0]) if parameter.type == "number" else None


def _find_requested_parameter(action: SlotFillingAction, agent_text: str) -> SlotParameter | None:
    return next(
        (parameter for parameter in action.parameters if agent_text == _format_question(action, parameter)),
        None,
    )


def _format_question(action: SlotFillingAction, parameter: SlotParameter) -> str:
    detail = " ".join(parameter.description.split()).rstrip(".?")
    return responses.SLOT_QUESTION.format(action=action.label, detail=detail[:1].lower() + detail[1:])


def _format_confirmation(action: SlotFillingAction, slots: dict[str, SlotValue]) -> str:
    details = "".join(
        f", {name.replace('_', ' ')}: {_format_slot_value(value)}" for name, value in slots.items()
    )
    return " ".join(responses.SLOT_CONFIRMATION.format(action=action.label, details=details).split())


def _format_slot_value(value: SlotValue) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value)
