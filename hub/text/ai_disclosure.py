"""Detection of the AI disclosure in a greeting, which Article 50 of the EU AI Act requires."""

import re
import unicodedata

from hub.text import sentence_tokenizer

MAX_WORDS_BEFORE_DISCLOSURE = 25

# All patterns are matched against text without accents or Arabic vowel marks.
_AI_FULL_TERMS = (
    r"artificial(ly)?[ -]intelligen|intelligence artificielle|intell?igen(cia|za) artificial"
    r"|k(u|ue)nstliche\w* intelligenz|sztuczn\w+ inteligencj|umel\w+ inteligenc|kunstmatige intelligentie"
    r"|artificiell intelligens|yapay zeka|штучн\w+ інтелект|ذكاء (ال)?(اصطناع|صناع)|एआई|人工智能|人工知能"
)
_AI_ABBREVIATIONS = r"AI|KI|IA|ШІ|A\.I\.?|(?<=\ban )ai"
_AI_TERM_PATTERN = re.compile(rf"(?i:{_AI_FULL_TERMS})\w*|(?<![A-Za-z.])({_AI_ABBREVIATIONS})(?![A-Za-z])")
_SPEAKER_ROLE_PATTERN = re.compile(
    r"(?i)as+[iy]st|agent|reception|recepc|rezeption|voice|phone|telefon|sprach|helper|operator|konsultant"
    r"|concierge|advis|conseill|speak|powered|based"
)
_NAME_PREPOSITION_PATTERN = re.compile(r"(?i)\b(to|calling|at|from|of|bei|von|chez|en|w|firm\w+)\s+$")
_NEGATION_PATTERN = re.compile(
    r"(?i)(\b(not|no|kein\w*|nie jestem|pas|لست)|n't)\s+(an? |une? |soy (una? )?|ال)?$"
)
_SALES_PHRASE_PATTERN = re.compile(r"(?i)\bwe (sell|offer|build|make|provide|install|repair) $")
_WELCOME_PHRASE_PATTERN = re.compile(r"\b(?i:welcome to|calling) ([A-Z]\w* )*$")
_PRODUCT_NOUN_PATTERN = re.compile(
    r"(?i)(solution|service|product|course|training|software|tool|consult|compan|lab|tech)"
)
_ARTICLES = ("An", "The", "Your", "Our", "L", "Die", "Ihre", "Eine", "La", "Tu")
_MAX_SMALL_TALK_WORDS = 5  # Enough for "Hello, how are you?"


def has_ai_disclosure(opening: str) -> bool:
    """Return whether `opening` states explicitly that the speaker is an AI.

    The AI term must not be part of a company name. It must come within MAX_WORDS_BEFORE_DISCLOSURE words,
    and before any question other than small talk.
    """
    text = "".join(
        character
        for character in unicodedata.normalize("NFD", opening)
        if not unicodedata.combining(character)
    )
    words_before = 0
    for sentence in sentence_tokenizer.split_sentences(text, 1000):
        for term in _AI_TERM_PATTERN.finditer(sentence):
            before = sentence[: term.start()]
            after = sentence[term.end() :]
            is_early = words_before + len(before.split()) <= MAX_WORDS_BEFORE_DISCLOSURE
            if is_early and _refers_to_speaker(before, after):
                return True
        words_before += len(sentence.split())
        is_small_talk = words_before <= _MAX_SMALL_TALK_WORDS and "how are" in sentence
        if sentence.endswith(("?", "؟", "？")) and not is_small_talk:
            break
    return False


def _refers_to_speaker(before: str, after: str) -> bool:
    """Return whether the AI term between `before` and `after` describes the speaker."""
    previous_word = re.split(r"\W", before.removesuffix(" "))[-1]
    next_word = re.split(r"\W", after.lstrip(" -"))[0]
    if (
        _NEGATION_PATTERN.search(before)
        or _SALES_PHRASE_PATTERN.search(before)
        or _PRODUCT_NOUN_PATTERN.match(next_word)
    ):
        return False
    # "Welcome to AI Phone Repairs" names a company, and "Welcome to Acme AI Phone Assistant" the speaker.
    if _WELCOME_PHRASE_PATTERN.search(before) and not next_word.islower():
        return bool(
            re.match(r"([ -][A-Z]\w*)*[ -](Assistant|Agent|Receptionist|Concierge|\w*[Bb]ot)\b", after)
        )
    if _SPEAKER_ROLE_PATTERN.match(next_word) or _SPEAKER_ROLE_PATTERN.search(previous_word):
        return True
    # "AI Partners" and "calling Acme AI" are names.
    is_company_name = (
        next_word.istitle()
        or (previous_word.istitle() and previous_word not in _ARTICLES)
        or (_NAME_PREPOSITION_PATTERN.search(before) and not next_word.islower())
    )
    return not is_company_name or bool(re.search(r"(?i)(talking|speaking) to $", before))
