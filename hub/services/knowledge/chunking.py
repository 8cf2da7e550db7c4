"""Splitting an article into chunks that are short enough to speak."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from hub.text import sentence_tokenizer

MAX_CHUNK_CHARS = 400  # About 25 seconds of speech.
MAX_LEAD_INS = 20


class ArticleChunk(NamedTuple):
    text: str
    # The headings and questions directly above it, which are searched but not spoken.
    lead_ins: tuple[str, ...]
    heading: str  # The last heading before it.
    section: int  # Each heading or leading question starts a new section.

    def list_search_keys(self, title: str) -> list[str]:
        """Return the texts that are embedded and compared with a query."""
        return [": ".join(filter(None, [title, self.heading, self.text])), *self.lead_ins]


def iter_article_chunks(text: str) -> Iterator[ArticleChunk]:
    """Yield one chunk for each paragraph, or several if it exceeds `MAX_CHUNK_CHARS`."""
    lead_ins: list[str] = []
    heading = ""
    section = 0
    markdown = re.sub(r"(?m)^(?=\S)(.+)\n(?:=+|-{2,})$", r"# \1", text)
    for paragraph in re.split(r"\n\s*\n|\n(?=#+ )", markdown):
        # Join hard-wrapped lines. Only headings, list items and table rows end at a line break.
        unwrapped = re.sub(r"(?m)^(?!#)(.*)\n(?!\s*(?:[-*•|]|\d+\.) )", r"\1 ", paragraph)
        if heading_match := re.match(r"\s*#+ +(.{1,200})(?:\n|$)", unwrapped):
            heading = heading_match[1].strip()
            unwrapped = unwrapped[heading_match.end() :]
            if heading:
                lead_ins.append(heading)
        sentences = sentence_tokenizer.split_sentences(unwrapped, MAX_CHUNK_CHARS)
        questions = list(takewhile(lambda sentence: sentence.endswith(("?", "؟", "？")), sentences))
        lead_ins += questions
        for chunk_text in _pack_sentences(sentences[len(questions) :]):
            if lead_ins:
                section += 1
            yield ArticleChunk(chunk_text, tuple(lead_ins[-MAX_LEAD_INS:]), heading, section)
            lead_ins = []
    for chunk_text in _pack_sentences(lead_ins):  # Lead-ins that nothing follows are indexed as text.
        yield ArticleChunk(chunk_text, (), "", section + 1)


def _pack_sentences(sentences: list[str]) -> list[str]:
    chunk_texts: list[str] = []
    for sentence in sentences:
        if chunk_texts and len(chunk_texts[-1]) + len(sentence) < MAX_CHUNK_CHARS:
            chunk_texts[-1] += f" {sentence}"
        else:
            chunk_texts.append(sentence)
    return chunk_texts
