"""Text-based endpointing: how long to wait after the caller's last word before replying."""

import re

from hub.config.agent.agent import Agent
from hub.text.word_tokenizer import split_words

MIN_ENDPOINTING_DELAY_SECONDS = 0.35

# STT providers end almost any transcript with a full stop, but few sentences end in these words.
_CONTINUATION_WORD_LISTS = {
    "en": "a an the my your our their its and or but because if than whether while although to of "
    "from into um uh er erm hmm i i'm i'd i'll i've we're you're it's that's there's what's "
    "very every another",
    "ar": "و أو لكن لأن في من إلى الى على عن مع أن إن الذي التي هل يعني أريد",
    "de": "der die den dem des eine einen einem einer mein meine meinen meiner und oder aber weil dass "
    "wenn ob für von zum zur im am äh ähm",
    "es": "el la los las un una unos unas mi mis su y o pero porque que de del en con para por a al eh",
    "fr": "le la les un une des du de mon ma mes votre et ou mais parce que qui à au aux pour avec dans sur "
    "je j'ai c'est euh",
    "pl": "i a oraz lub albo ale bo że żeby czy w we z ze na do od o dla przez po mój moja moje "
    "mojego yyy eee",
}
_CONTINUATION_WORDS = {
    language: frozenset(text.split()) for language, text in _CONTINUATION_WORD_LISTS.items()
}
_SENTENCE_END = re.compile(r"""(?<!\.)[.!?؟。！？।]["'”»)]*$""")
_QUESTION_MARKS = ("?", "؟", "？")


def get_endpointing_delay(text: str, agent: Agent) -> float:
    """Return the seconds of silence after which a turn with the transcript `text` is complete."""
    turn_taking = agent.turn_taking
    if turn_taking.end == "smart" and is_complete_sentence(text, agent.language):
        return MIN_ENDPOINTING_DELAY_SECONDS
    return turn_taking.max_wait_seconds


def is_complete_sentence(text: str, language: str) -> bool:
    """Return whether `text` looks finished, judging by its punctuation and its last word."""
    words = split_words(text)
    if not words or not _SENTENCE_END.search(text):
        return False
    ends_in_number = words[-1].replace("-", "").isdigit()
    if ends_in_number and not text.endswith(_QUESTION_MARKS):  # Callers pause between groups of digits.
        return False
    return words[-1] not in _CONTINUATION_WORDS.get(language or "en", ())
