"""Extracting an uploaded file's text by its suffix. The result has # before each heading."""

import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Callable
from pathlib import PurePath

import mammoth
import pypdfium2

from hub.schema.base import InvalidInputError, ValidationIssue
from hub.services.knowledge.extractors import html, markdown, pdf

MAX_UNPACKED_BYTES = 100_000_000
MAX_PDF_PAGES = 2000


def extract_document_text(file_name: str, data: bytes) -> str:
    """Return the normalized text of `data`, or raise `InvalidInputError` with the reason."""
    text = get_extractor(file_name)(data) if data else ""
    text = re.sub(r"[\0-\x08\x0b-\x1f\x7f\ufeff\ufffe\xad]", "", "\n".join(text.splitlines()))
    text = re.sub(
        r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.replace("\xa0", " ").split("\n"))
    )
    if not text.strip():
        raise _create_extraction_error("It holds no text. A scan needs text recognition (OCR) first.")
    return unicodedata.normalize("NFC", text.strip())


def get_extractor(file_name: str) -> Callable[[bytes], str]:
    suffix = PurePath(file_name).suffix.lower()
    if suffix not in EXTRACTORS:
        raise _create_extraction_error(
            "This kind of file cannot be read. Save it as Markdown, text, HTML, PDF or DOCX."
        )
    return EXTRACTORS[suffix]


def _decode_text(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise _create_extraction_error("It is not text in UTF-8. Save it with that encoding.") from None


def _extract_markdown(data: bytes) -> str:
    return markdown.extract_markdown_text(_decode_text(data))


def _extract_docx(data: bytes) -> str:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as package:
            unpacked_bytes = sum(
                member.file_size
                for member in package.infolist()
                if member.filename.endswith((".xml", ".rels"))
            )
        if unpacked_bytes > MAX_UNPACKED_BYTES:
            raise _create_extraction_error("It is too large once unpacked. Split it.")
        markup = mammoth.convert_to_html(
            io.BytesIO(data), style_map="p[style-name='Title'] => h1:fresh", convert_image=lambda image: []
        ).value
    except InvalidInputError:
        raise
    except Exception:  # The ZIP, XML and DOCX parsers raise many exception types.
        raise _create_extraction_error("It is damaged, has a password, or is not a DOCX file.") from None
    return html.extract_html_text(markup)


def _extract_pdf(data: bytes) -> str:
    try:
        with pypdfium2.PdfDocument(data) as document:
            if len(document) > MAX_PDF_PAGES:
                raise _create_extraction_error(f"It has more than {MAX_PDF_PAGES:,} pages. Split it.")
            return pdf.extract_pdf_text(document)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise _create_extraction_error("It has a password. Save it without one.") from None
        raise _create_extraction_error("It is damaged, or is not a PDF file.") from None


def _create_extraction_error(message: str) -> InvalidInputError:
    return InvalidInputError(ValidationIssue((), message))


EXTRACTORS: dict[str, Callable[[bytes], str]] = {
    ".md": _extract_markdown,
    ".markdown": _extract_markdown,
    ".txt": _decode_text,
    ".html": html.extract_html_text,
    ".htm": html.extract_html_text,
    ".pdf": _extract_pdf,
    ".docx": _extract_docx,
}
