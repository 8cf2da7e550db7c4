"""Word tokenization, phrase matching and keyword extraction."""

import re

_WORD_PATTERN = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+(?:['-][^\W\u3040-\u9fff]+)*")
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about all also am an and any anything are as at be been but by can could d did do does for from
        get got had has have he hello her here hi him his how i if in into is it its just kind know like ll m
        may me might much my need no not now of on one or our out over please possible quite re really s she
        should so some something sort still t tell than thank thanks that the their them then there these they
        this those to up us ve very want was we were what when where whether which who why will with wondering
        would yes you your""",
    )
)


def split_words(text: str) -> list[str]:
    """Split `text` into case-folded words without punctuation. Each Chinese or Japanese character is one."""
    return _WORD_PATTERN.findall(text.casefold().replace("’", "'"))


def has_phrase(text: str, phrase: str) -> bool:
    """Return whether `text` contains the words of `phrase` in sequence, ignoring case and punctuation."""
    return f" {' '.join(split_words(phrase))} " in f" {' '.join(split_words(text))} "


def extract_keywords(text: str) -> list[str]:
    """Return the distinct case-folded words of the English `text`, in order and without stop words."""
    return [word for word in dict.fromkeys(re.findall(r"\w+", text.casefold())) if word not in _STOP_WORDS]
