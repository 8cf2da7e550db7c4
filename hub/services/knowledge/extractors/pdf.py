"""Extracting text from PDF, which stores only positioned glyphs: headings, paragraphs and reading order."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pypdfium2 import PdfDocument, PdfTextPage, raw

HEADING_SCALE = 1.15  # Relative to the body font size.
PARAGRAPH_GAP = 1.7  # Line spacing, in font sizes.
WORD_GAP = 0.2  # In font sizes.

_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_LEFT_TO_RIGHT_RUN = re.compile(r"[A-Za-z\d](?:[A-Za-z\d .,:/@+-]*[A-Za-z\d])?")


class _PdfLine(NamedTuple):
    text: str
    size: float
    height: float  # The y coordinate on the page.


def extract_pdf_text(document: PdfDocument) -> str:
    lines = [line for page in document for line in _iter_lines(page.get_textpage())]
    chars_by_size: Counter[float] = Counter()
    for line in lines:
        chars_by_size[line.size] += len(line.text)
    body_size = max(chars_by_size, key=chars_by_size.__getitem__, default=0)
    parts = []
    for previous, line in zip([_PdfLine("", -1, 0), *lines], lines, strict=False):
        is_heading = line.size > body_size * HEADING_SCALE
        if previous.size == line.size and previous.height - line.height < line.size * PARAGRAPH_GAP:
            parts += [" " if is_heading else "\n", line.text]
        else:
            parts += ["\n\n# " if is_heading else "\n\n", line.text]
    # NFKC expands ligatures and Arabic presentation forms.
    return unicodedata.normalize("NFKC", "".join(parts))


def _iter_lines(page: PdfTextPage) -> Iterator[_PdfLine]:
    for line in re.finditer(r"\S[^\r\n]*", page.get_text_range()):
        char_index = _get_char_index(page, line.start())
        text = line[0]
        matrix = raw.FS_MATRIX()
        raw.FPDFText_GetMatrix(page, char_index, matrix)
        size = raw.FPDFText_GetFontSize(page, char_index) * math.hypot(matrix.c, matrix.d)
        if len(_RIGHT_TO_LEFT.findall(text)) > len(text) / 3:
            text = _reorder_rtl_line(page, line, size)
        yield _PdfLine(text, round(size, 1), page.get_charbox(char_index, loose=True)[1])


def _reorder_rtl_line(page: PdfTextPage, line: re.Match[str], size: float) -> str:
    """Order a right-to-left line by glyph position, because PDFium reverses only some Arabic words."""
    boxes = {
        position: page.get_charbox(_get_char_index(page, position), loose=True)
        for position in range(*line.span())
        if not line.string[position].isspace()
    }
    letters = [(box[0], box[2], line.string[position]) for position, box in boxes.items()]
    text = ""
    left_edge = max(left for left, _, _ in letters)
    for left, right, letter in sorted(letters, key=lambda glyph: -glyph[0] - glyph[1]):
        if left_edge - right > size * WORD_GAP:
            text += " "
        text += letter
        left_edge = min(left_edge, left)
    return _LEFT_TO_RIGHT_RUN.sub(lambda run: run[0][::-1], text)


def _get_char_index(page: PdfTextPage, position: int) -> int:
    return max(0, int(raw.FPDFText_GetCharIndexFromTextIndex(page, position)))
