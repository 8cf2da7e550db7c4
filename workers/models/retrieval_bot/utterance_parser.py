"""Rule-based parsing of a caller's utterance.

Embeddings barely distinguish negation, or "that's all" from "is that all?". So every decision that ends or
transfers a call requires a pattern from this module.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

from hub.text.word_tokenizer import extract_keywords

MAX_UTTERANCE_CHARS = 500  # The end is kept, because the request usually comes last.
MIN_CLAUSE_WORDS = 3
MAX_CLAUSES = 4


class StockPhrase(Enum):
    """A conventional phrase that precedes, follows or replaces the request."""

    FAREWELL = auto()
    FINISHED = auto()
    GREETING = auto()
    THANKS = auto()
    YES = auto()
    NO = auto()
    OKAY = auto()
    SORRY = auto()
    FILLER = auto()


_PHRASE_SOURCES = {
    StockPhrase.FAREWELL: r"""(good ?)?bye( bye)?( for now| now| then)?|^by now$|good night|cheerio|take care
        |(see|talk to|speak to|catch) you( later| soon| then| tomorrow)|^see you|see ya
        |(have|enjoy) (a|your|the rest of your)( \w+)? (day|one|morning|afternoon|evening|night|weekend)
        |(you can |please |i will |i am going to )?(?<!not )(hang up|end (the|this) call)( now)?
        |i (have|need|must|have got|got|had better)( to)? (go|run)( now)?
        |i (will|must|had better) be (off|going)( now)?
        |(i have the |i got the )?wrong number""",
    StockPhrase.FINISHED: r"""(i think )?(that|this) (is|was|will be|would be|should be) (all|it|everything)
        ( (that )?i (need|needed|wanted)( to (know|ask))?)?( for (now|today|me))?|that is me (done|sorted)
        |(i think )?(i am|we are) (all )?(done|finished|set|sorted)( here| now| for (now|today))?
        |(i have )?(nothing (else|more|further)|no (more|other|further) questions)
        (( for)? (now|today)| to ask)?
        |i (do not (need|have) anything else|do not have any (more|other) questions)""",
    StockPhrase.GREETING: r"(hello|hi|hey|hiya|howdy)( there| again)?|good (morning|afternoon|evening|day)",
    StockPhrase.THANKS: r"""(many )?(thanks|thank you)
        ( (very|so) much| a (lot|million|bunch)| kindly| again| anyway)?
        ( for (that|everything|(all )?(your|the) (help|time|information)))?|cheers|(i )?appreciate (it|that)
        |(you have been|that is|that was) (very |really |so |most )?(helpful|great|a great help)
        |that helps""",
    StockPhrase.YES: r"""yes|yeah|yep|yup|sure|of course|absolutely|certainly|go ahead|go on|please do|do that
        |why not|i would( like that)?$|if you (could|would|can)|that would be (great|good|nice|helpful)""",
    StockPhrase.NO: r"""no need|no|nope|nah|not (now|really|yet|right now|at the moment)|never ?mind|forget it
        |i am (good|fine|okay)|^do not( bother)?$""",
    StockPhrase.OKAY: r"""(that is |it is |sounds )?(okay|ok|all right|alright|fine|good|great|perfect|lovely)
        |cool|super|fantastic|marvell?ous|splendid|brilliant|excellent|wonderful|awesome
        |right|i see|got it""",
    StockPhrase.SORRY: r"(i am )?sorry",
    StockPhrase.FILLER: r"""u+[hm]+|e+r+m*|a+h+|o+h+|h?m+|well|so|and|but|also|then|now|actually|please
        |excuse me|before (i|we) (go|hang up|say goodbye|forget)""",
}
_PHRASE_PATTERNS = {phrase: re.sub(r"\n *", "", pattern) for phrase, pattern in _PHRASE_SOURCES.items()}
_ANY_PHRASE = "|".join(f"(?P<{phrase.name}>{pattern})" for phrase, pattern in _PHRASE_PATTERNS.items())
_LEADING_PHRASE = re.compile(rf"^(?:{_ANY_PHRASE})(?: |$)")
_TRAILING_PHRASE = re.compile(rf"(?:^| )(?:{_ANY_PHRASE})$")

_NORMALIZATION_RULES = {
    r"\bcan'?t\b|\bcannot\b": "can not",
    r"\bwon't\b": "will not",
    r"n't\b": " not",
    r"\b(that|it|what|where|who|how|there)'s\b": r"\1 is",
    r"'m\b": " am",
    r"'re\b": " are",
    r"'ve\b": " have",
    r"'ll\b": " will",
    r"'d\b": " would",
    # The STT model was trained on old books, and produces their spellings.
    r"\bto-(day|morrow|night)\b": r"to\1",
    r"\b(good|bye?)[- ]?b(ye?|uy)\b": "goodbye",
    r"\bby for now\b": "goodbye",
    r"(^|, |\. )bu?y\W*$": " goodbye",
    r"\bwanna\b": "want to",
    r"\bgotta\b": "have to",
}
_QUESTION = re.compile(
    r"\b(what|when|where\w*|which|who|why|how|whether|wonder\w*|know|tell me|question|ask)\b"
    r"|\b(is|are|do|does|did|can|could|will|would|may|should|have) (you|i|we|there)\b|^(is|are|does|any)\b"
)
_TRANSFER_REQUEST = re.compile(
    r"\b(speak|talk|chat|(have a )?word) (to|with)\b|\btransfer (to|my call)\b"
    r"|\b((transfer|connect|forward|redirect)(r?ing)?|get|give) (me|us)\b"
    r"|\b(put|pass|send|switch|hand|patch)(t?ing)? (me|us|my call) (through|over|on|to)\b"
    r"|\b(be|get) (put through|transferred|connected)\b|\b(get through to|get hold of|can i reach)\b"
)
_ANY_PERSON = re.compile(
    r"\b(person|people|human|operator|representative|agent|manager|staff|desk|department"
    r"|supervisor|owner|whoever|(some|any) ?(one|body))\b|^(through)?$"
)
_ANOTHER_TIME = re.compile(r"\b(when|hours|later|tomorrow|(on|at) (\w+days?|weekends?))\b")
_CLAUSE_END = re.compile(
    r"[.,;?!] | (?:and|but|so|because) (?=(?:i|we|my|it|can|could|do|is|what|how|where|when)\b)",
    re.IGNORECASE,
)
_GOODBYE = re.compile(
    r"(?<!say )\b((good)?bye|take care|(?<!i )(?<!to )have a (good|great|nice|lovely|wonderful) "
    r"(day|one|morning|afternoon|evening|night|weekend))( now| for now| then)?$"
)
_NEGATION = re.compile(r"\b(not|never|no need|without|instead of|rather than)\b")


@dataclass(frozen=True)
class ParsedUtterance:
    """An utterance, split into its request and the stock phrases around it.

    Attributes:
        request: The normalized text between the leading and the trailing stock phrases.
        phrases: The stock phrases in spoken order, without fillers.
        query: The request with its trailing phrases, which may belong to it, as in "are you open now".
        clauses: The clauses of the request, if it has several.
    """

    request: str
    phrases: tuple[StockPhrase, ...]
    has_question_mark: bool
    query: str
    normalized_text: str
    clauses: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> ParsedUtterance:
        normalized_text = normalize_utterance(text[-MAX_UTTERANCE_CHARS:])
        request = normalized_text
        leading_phrases: list[StockPhrase] = []
        trailing_phrases: list[StockPhrase] = []
        while match := _LEADING_PHRASE.match(request):
            leading_phrases.append(StockPhrase[str(match.lastgroup)])
            request = request[match.end() :]
        query = request
        while match := _TRAILING_PHRASE.search(request):
            trailing_phrases.insert(0, StockPhrase[str(match.lastgroup)])
            request = request[: match.start()]
        phrases = tuple(
            phrase for phrase in leading_phrases + trailing_phrases if phrase is not StockPhrase.FILLER
        )
        if not (phrases or request) and "please" in text.lower():  # "Please" alone accepts an offer.
            phrases = (StockPhrase.YES,)
        return cls(
            request, phrases, text.rstrip().endswith("?"), query, normalized_text, _split_clauses(text, query)
        )

    def has_phrase(self, *phrases: StockPhrase) -> bool:
        return any(phrase in self.phrases for phrase in phrases)

    @property
    def is_question(self) -> bool:
        return bool(self.request) and (self.has_question_mark or bool(_QUESTION.search(self.request)))

    @property
    def is_affirmative(self) -> bool:
        has_affirmation = self.has_phrase(StockPhrase.YES) or self.phrases == (StockPhrase.OKAY,)
        return has_affirmation and not (
            self.has_negation or self.has_phrase(StockPhrase.NO, StockPhrase.FINISHED)
        )

    @property
    def is_negative(self) -> bool:
        return self.has_phrase(StockPhrase.NO) and not self.has_phrase(StockPhrase.YES)

    @property
    def is_factual_question(self) -> bool:
        return bool(re.search(r"\b(how (much|many|long|far|soon)|what time)\b", self.request))

    @property
    def expresses_desire(self) -> bool:
        return bool(re.search(r"^(i|we) (\w+ )?(want|need|would)\b", self.request))

    @property
    def is_closing(self) -> bool:
        return self.has_phrase(StockPhrase.THANKS, StockPhrase.FINISHED, StockPhrase.FAREWELL) and not (
            self.is_question or self.expresses_desire
        )

    @property
    def may_be_finished(self) -> bool:
        """Whether this may be a misrecognized closing: "all I need to buy now" for "all I need, bye now"."""
        is_trivial = len(extract_keywords(self.request)) <= 1 and not self.has_negation
        return self.has_phrase(StockPhrase.FINISHED) and self.is_closing and is_trivial

    @property
    def is_sign_off(self) -> bool:
        return self.may_be_finished and (
            self.has_phrase(StockPhrase.FAREWELL) or not extract_keywords(self.request)
        )

    @property
    def is_cancellation(self) -> bool:
        return bool(
            re.fullmatch(r"(no )?(never ?mind|forget it|cancel( that| it)?|stop)", self.normalized_text)
        )

    @property
    def has_negation(self) -> bool:
        return bool(_NEGATION.search(self.request))

    @property
    def is_declining(self) -> bool:
        """Whether this declines an action, as in "don't transfer me", unlike "it doesn't work"."""
        if _TRANSFER_REQUEST.search(self.request) and self.requested_party is None:
            return True
        return bool(re.search(r"\b(not (want|need|ready|looking|going)|no need)\b", self.request))

    @property
    def ends_in_goodbye(self) -> bool:
        """Whether this ends in an unambiguous goodbye, unlike "I'd like to come and see you"."""
        return bool(_GOODBYE.search(self.query))

    @property
    def requested_party(self) -> str | None:
        """The text after a phrase such as "put me through", unless it is negated or for another time."""
        for match in _TRANSFER_REQUEST.finditer(self.request):
            preceding_words = " ".join(self.request[: match.start()].split()[-4:])
            party = re.split(r" (?:not|instead|rather) ", self.request[match.end() :])[0].strip()
            if not (_NEGATION.search(preceding_words) or _ANOTHER_TIME.search(f"{preceding_words} {party}")):
                return party
        return None

    @property
    def topic(self) -> str:
        """The request without a "can I talk to someone about" prefix, which would match every transfer."""
        match = re.search(r"\b(?:about|regarding|who can) (.+)", self.requested_party or "")
        return match[1] if match else self.request

    @property
    def is_request_for_any_person(self) -> bool:
        return self.requested_party is not None and bool(_ANY_PERSON.search(self.requested_party))


def _split_clauses(text: str, query: str) -> tuple[str, ...]:
    parts = (normalize_utterance(clause) for clause in _CLAUSE_END.split(text[-MAX_UTTERANCE_CHARS:]))
    clauses = tuple(clause for clause in parts if clause in query and len(clause.split()) >= MIN_CLAUSE_WORDS)
    return clauses[-MAX_CLAUSES:] if clauses != (query,) else ()


def normalize_utterance(text: str) -> str:
    """Lowercase `text`, expand contractions, correct common STT spellings and remove punctuation."""
    text = text.lower().replace("’", "'")
    for pattern, replacement in _NORMALIZATION_RULES.items():
        text = re.sub(pattern, replacement, text)
    return " ".join(re.findall(r"\w+(?:'s)?", text))
