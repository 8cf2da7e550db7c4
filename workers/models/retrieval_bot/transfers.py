"""Selection of a transfer target, and the replies that offer or start a transfer."""

from workers.models.retrieval_bot import responses
from workers.models.retrieval_bot.dialogue_state import BotReply
from workers.models.retrieval_bot.phonetic_correction import correct_phonetically
from workers.models.retrieval_bot.similarity import SimilarityScorer
from workers.models.retrieval_bot.tool_classifier import TransferAction

MIN_TRANSFER_SCORE = 0.45  # Below this, the transfer for general help is chosen.
_GENERAL_HELP_REQUEST = "I want help from a person in customer service"


class TransferSelector:
    def __init__(self, scorer: SimilarityScorer, transfers: list[TransferAction]) -> None:
        self._scorer = scorer
        self.transfers = transfers

    def find_by_name(self, text: str) -> TransferAction | None:
        """Return the transfer that `text` names, or None if it names none or several."""
        text = correct_phonetically(text, (transfer.label for transfer in self.transfers))
        matches = [transfer for transfer in self.transfers if transfer.is_mentioned(text)]
        return matches[0] if len(matches) == 1 else None

    def find_best_match(self, request: str) -> TransferAction | None:
        """Return the transfer that matches `request`, or else the one closest to general help."""
        if not self.transfers:
            return None
        options = [transfer.examples for transfer in self.transfers]
        scores = self._scorer.score_options(request, options)
        if max(scores) < MIN_TRANSFER_SCORE:
            scores = self._scorer.score_options(_GENERAL_HELP_REQUEST, options)
        return self.transfers[scores.index(max(scores))]

    def find_offered(self, agent_text: str) -> TransferAction | None:
        """Return the transfer whose offer ends `agent_text`, if any."""
        for transfer in self.transfers:
            if agent_text.endswith(responses.TRANSFER_OFFER.format(party=transfer.label)):
                return transfer
        return None


def build_transfer_offer(preamble: str, transfer: TransferAction | None) -> BotReply:
    question = responses.TRANSFER_OFFER.format(party=transfer.label) if transfer else responses.ANYTHING_ELSE
    return BotReply(f"{preamble} {question}")


def build_transfer_reply(transfer: TransferAction | None) -> BotReply:
    if transfer is None:
        return BotReply(responses.NO_TRANSFER_AVAILABLE)
    return BotReply(responses.TRANSFERRING.format(party=transfer.label), transfer.name)
