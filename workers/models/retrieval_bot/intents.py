"""Domain-independent intents about the call itself, matched by embedding similarity."""

import re
from enum import Enum

from workers.models.retrieval_bot.similarity import SimilarityScorer
from workers.models.retrieval_bot.utterance_parser import ParsedUtterance

MIN_INTENT_SCORE = 0.7
MIN_CLOSING_INTENT_SCORE = 0.5  # Applies when the utterance also has a closing phrase.
_SUBJECT_PRONOUN = re.compile(r"\b(i|we|you|that)\b")


class Intent(Enum):
    """An intent, whose value is its example utterances."""

    REPEAT = (
        "say that again",
        "could you repeat that",
        "what did you say",
        "I didn't catch that",
        "I couldn't hear you",
        "what was that",
        "one more time",
        "come again",
        "pardon",
        "what",
    )
    ASK_IDENTITY = (
        "are you a robot",
        "are you a real person",
        "are you human",
        "is this an AI",
        "is this a recording",
        "am I talking to a machine",
        "am I speaking to a computer or a person",
        "who are you",
        "who am I speaking with",
        "what is your name",
    )
    REQUEST_HUMAN = (
        "operator",
        "representative",
        "agent",
        "a human",
        "a real person",
        "I want a human being",
        "I would rather deal with a real person",
        "is there a member of staff available",
        "is there someone I can talk to",
        "I need the manager",
    )
    ASK_CAPABILITIES = (
        "what can you do",
        "what can you help me with",
        "what are my options",
        "what can I ask you",
    )
    OPENING = (
        "I have a question",
        "I have another question",
        "one more thing",
        "can I ask you something",
        "can you help me",
        "I need some help",
        "are you there",
        "can you hear me",
        "don't hang up",
        "I'm not done yet",
    )
    # An agent's Introduction is sent as the first user message, and may be phrased as an instruction.
    INTRODUCE = ("greet the caller", "introduce yourself", "say hello and ask how you can help")
    HOW_ARE_YOU = ("how are you", "how are you doing today", "how is it going")
    WAIT = ("hold on", "wait a moment", "hang on a second", "give me a minute", "let me think", "wait")
    SATISFIED = (
        "that answers my question",
        "you have been very helpful",
        "that is what I wanted to know",
        "that is good to know",
        "thanks for the information",
    )
    LEAVING = (
        "I have everything I need",
        "I got what I needed",
        "that is all I called about",
        "I will see you on Monday",
        "that covers everything",
        "you have answered all my questions",
        "that will do for today",
        "I will let you go",
        "I will leave it there",
        "I had better be going",
        "we can end the call here",
    )

    @classmethod
    def from_utterance(cls, utterance: ParsedUtterance, scorer: SimilarityScorer) -> Intent | None:
        """Return the intent most similar to `utterance`, or None if its score is too low."""
        if not utterance.request:
            return None
        closest = max(cls, key=lambda intent: scorer.get_max_similarity(utterance.request, intent.value))
        is_expected_closing = closest in (cls.SATISFIED, cls.LEAVING) and utterance.is_closing
        if closest is cls.LEAVING and not (is_expected_closing or _SUBJECT_PRONOUN.search(utterance.request)):
            return None  # "Monday" alone must not match "I will see you on Monday".
        (score,) = scorer.score_options(utterance.request, [closest.value], use_centroid=False)
        min_score = MIN_CLOSING_INTENT_SCORE if is_expected_closing else MIN_INTENT_SCORE
        return closest if score >= min_score else None
