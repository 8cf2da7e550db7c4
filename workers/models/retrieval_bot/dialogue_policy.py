"""The dialogue policy. When uncertain it asks, because a wrong hang-up or transfer is irreversible."""

import re

from pydantic import ValidationError

from hub.providers.events import ChatMessage, ToolDefinition
from hub.text.word_tokenizer import extract_keywords
from workers.models.retrieval_bot import dialogue_state, responses, slot_filling
from workers.models.retrieval_bot.dialogue_state import BotReply, BotToolResult
from workers.models.retrieval_bot.intents import Intent
from workers.models.retrieval_bot.ranking import RetrievedPassage, SearchToolOutput, rank_options
from workers.models.retrieval_bot.similarity import SimilarityScorer
from workers.models.retrieval_bot.tool_classifier import (
    END_CALL_TOOL,
    SEARCH_TOOL,
    SlotFillingAction,
    TransferAction,
    classify_tools,
)
from workers.models.retrieval_bot.transfers import (
    TransferSelector,
    build_transfer_offer,
    build_transfer_reply,
)
from workers.models.retrieval_bot.utterance_parser import ParsedUtterance, StockPhrase

_FIXED_REPLIES = {
    Intent.OPENING: responses.GO_AHEAD,
    Intent.INTRODUCE: responses.GREETING,
    Intent.HOW_ARE_YOU: responses.HOW_ARE_YOU,
    Intent.WAIT: responses.TAKE_YOUR_TIME,
    Intent.SATISFIED: responses.ANYTHING_ELSE,
    Intent.LEAVING: responses.ANYTHING_ELSE,
}


class DialoguePolicy:
    """Chooses the agent's next reply from the chat history and the available tools."""

    def __init__(
        self, scorer: SimilarityScorer, messages: list[ChatMessage], tools: list[ToolDefinition]
    ) -> None:
        self.scorer = scorer
        self.tool_names = {tool.name for tool in tools}
        self.actions = classify_tools(tools)
        self.transfer_selector = TransferSelector(
            scorer, [action for action in self.actions if isinstance(action, TransferAction)]
        )
        self.slot_filling_actions = {
            action.name: action for action in self.actions if isinstance(action, SlotFillingAction)
        }
        self.tool_result = dialogue_state.get_latest_tool_result(messages)
        self.turns = dialogue_state.parse_dialogue_turns(messages)
        self.last_agent_text, self.caller_text = self.turns[-1]
        self.offered_transfer = self.transfer_selector.find_offered(self.last_agent_text)
        self.utterance = ParsedUtterance.parse(self.caller_text)
        self.intent = Intent.from_utterance(self.utterance, scorer)

    def choose_reply(self) -> BotReply:
        """Handle a pending tool result, or else return the reply of the first rule that applies."""
        if self.tool_result:
            return self._handle_tool_result(self.tool_result)
        return (
            self._handle_goodbye()
            or self._handle_transfer_request()
            or self._handle_slot_filling()
            or self._handle_dtmf()
            or self._handle_stock_phrases()
            or self._handle_intent()
            or self._handle_request()
        )

    def _handle_goodbye(self) -> BotReply | None:
        utterance = self.utterance
        is_parting = utterance.has_phrase(StockPhrase.FAREWELL, StockPhrase.FINISHED)
        if utterance.has_question_mark and (
            utterance.request or not utterance.has_phrase(StockPhrase.FAREWELL)
        ):
            should_end = False
        elif not utterance.request:
            declines_more_help = utterance.is_negative and self.last_agent_text.endswith(
                responses.ANYTHING_ELSE
            )
            should_end = (is_parting or declines_more_help) and not (
                self.offered_transfer and utterance.is_affirmative
            )
        elif self.intent in (Intent.SATISFIED, Intent.LEAVING) and not utterance.has_negation:
            should_end = is_parting or self.intent is Intent.LEAVING
        else:
            should_end = (
                utterance.ends_in_goodbye or utterance.is_sign_off
            ) and utterance.requested_party is None
        if not should_end:
            return None
        return BotReply(responses.FAREWELL, END_CALL_TOOL if END_CALL_TOOL in self.tool_names else "")

    def _handle_transfer_request(self) -> BotReply | None:
        utterance = self.utterance
        party = utterance.requested_party
        if (
            self.offered_transfer
            and utterance.is_affirmative
            and (not utterance.request or party in ("", "through"))
        ):
            return build_transfer_reply(self.offered_transfer)
        if party is not None and (named_transfer := self.transfer_selector.find_by_name(party)):
            return build_transfer_reply(named_transfer)
        if utterance.is_request_for_any_person or self._is_human_requested():
            return build_transfer_reply(
                self.transfer_selector.find_by_name(utterance.request)
                or self.offered_transfer
                or self._find_best_transfer()
            )
        return None

    def _is_human_requested(self) -> bool:
        """Check the utterance, and its last clause alone, as in "I don't want a robot, I want a person"."""
        last_clauses = [ParsedUtterance.parse(clause) for clause in self.utterance.clauses[-1:]]
        return any(
            Intent.from_utterance(utterance, self.scorer) is Intent.REQUEST_HUMAN
            and not (utterance.has_negation or utterance.is_declining)
            for utterance in (self.utterance, *last_clauses)
        )

    def _handle_slot_filling(self) -> BotReply | None:
        if self.intent is Intent.REPEAT:
            return None
        for action in self.slot_filling_actions.values():
            if reply := slot_filling.continue_slot_filling(action, self.turns):
                return reply
        return None

    def _handle_dtmf(self) -> BotReply | None:
        match = re.search(r"DTMF: ([0-9A-D*#]+)$", self.caller_text)
        if not match:
            return None
        if match[1].strip("#*") == "0":  # By IVR convention, 0 reaches the operator.
            return build_transfer_reply(self._find_best_transfer())
        return BotReply(responses.DTMF_UNSUPPORTED)

    def _handle_stock_phrases(self) -> BotReply | None:
        utterance = self.utterance
        if utterance.request:
            return None
        if not self.last_agent_text:
            return BotReply(responses.GREETING)
        if utterance.phrases == (StockPhrase.SORRY,):
            return BotReply(self.last_agent_text)
        if utterance.is_negative:
            return BotReply(responses.ALL_RIGHT if self.offered_transfer else responses.ANYTHING_ELSE)
        if utterance.has_phrase(StockPhrase.GREETING):
            return BotReply(responses.GREETING_REPLY)
        if not utterance.phrases or (
            utterance.has_phrase(StockPhrase.YES) and self.last_agent_text.endswith("?")
        ):
            return BotReply(responses.GO_AHEAD)
        return BotReply(
            responses.WELCOME if utterance.has_phrase(StockPhrase.THANKS) else responses.ANYTHING_ELSE
        )

    def _handle_intent(self) -> BotReply | None:
        match self.intent:
            case Intent.REPEAT:
                return BotReply(self.last_agent_text or responses.GREETING)
            case Intent.ASK_IDENTITY:
                return build_transfer_offer(responses.AI_DISCLOSURE, self._find_best_transfer())
            case Intent.ASK_CAPABILITIES:
                parties = " or ".join(action.label for action in self.transfer_selector.transfers[:5])
                answer_text = responses.CAN_ANSWER if SEARCH_TOOL in self.tool_names else ""
                transfer_text = responses.CAN_TRANSFER.format(parties=parties) if parties else ""
                return BotReply(
                    " ".join(filter(None, [answer_text, transfer_text, responses.REQUEST_PROMPT]))
                )
        return BotReply(_FIXED_REPLIES[self.intent]) if self.intent in _FIXED_REPLIES else None

    def _handle_request(self) -> BotReply:
        if self.utterance.may_be_finished:
            return BotReply(responses.ANYTHING_ELSE)
        if " " not in self.utterance.request and not extract_keywords(self.utterance.request):
            return BotReply(responses.NOT_UNDERSTOOD)
        if SEARCH_TOOL in self.tool_names:
            return BotReply(tool=SEARCH_TOOL, arguments={"query": self.utterance.query})
        return self._build_ranked_reply([])

    def _handle_tool_result(self, result: BotToolResult) -> BotReply:
        if result.tool in self.slot_filling_actions:
            return slot_filling.build_result_reply(result.text)
        if result.tool != SEARCH_TOOL:
            has_failed = '"error"' in result.text and result.tool != END_CALL_TOOL
            return BotReply(responses.TRANSFER_FAILED if has_failed else responses.ANYTHING_ELSE)
        try:
            return self._build_ranked_reply(SearchToolOutput.model_validate_json(result.text).results)
        except ValidationError:
            return self._build_ranked_reply([], apology=responses.LOOKUP_FAILED)

    def _build_ranked_reply(
        self, passages: list[RetrievedPassage], apology: str = responses.NO_ANSWER
    ) -> BotReply:
        choice, is_confident = rank_options(self.scorer, self.utterance, passages, self.actions)
        match choice:
            case RetrievedPassage():
                return BotReply(choice.text)
            case SlotFillingAction():
                return slot_filling.build_next_step(choice, {})
            case TransferAction() if is_confident:
                return build_transfer_reply(choice)
            case TransferAction():
                return build_transfer_offer(responses.PERSON_CAN_HELP, choice)
        return build_transfer_offer(apology, self._find_best_transfer())

    def _find_best_transfer(self) -> TransferAction | None:
        return self.transfer_selector.find_best_match(self.utterance.topic)
