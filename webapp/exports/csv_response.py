"""Streaming CSV responses, escaped against formula injection."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from io import StringIO

from flask import Response, stream_with_context

type CsvCell = str | int | float | Decimal | None

CHUNK_CHARS = 64 * 1024
BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel decodes UTF-8 with the system's code page.
FORMULA_PREFIXES = "=+\\-@\uff1d\uff0b\uff0d\uff20"  # The last four are the full-width forms.
# In locales whose list separator is a semicolon, such as Polish, Excel starts new cells inside ours.
CELL_BOUNDARY_PATTERN = re.compile(r"(?<=[;\t\r\n])")
FORMULA_PATTERN = re.compile(rf'[\s"\x00-\x1f\ufeff]*[{FORMULA_PREFIXES}]')


def send_csv(filename: str, headings: Sequence[str], rows: Iterable[Sequence[CsvCell]]) -> Response:
    """Stream `rows` as a CSV attachment. Pass numbers as numbers, or negative ones are escaped as text.

    The request's session is closed before the first row is read, so read the attributes of its objects
    beforehand.
    """
    response = Response(stream_with_context(_iter_chunks(headings, rows)), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=filename)
    return response


def _iter_chunks(headings: Sequence[str], rows: Iterable[Sequence[CsvCell]]) -> Iterator[str]:
    buffer = StringIO()
    buffer.write(BYTE_ORDER_MARK)
    writer = csv.writer(buffer)
    writer.writerow(map(_escape_formula, headings))
    for row in rows:
        writer.writerow(map(_escape_formula, row))
        if buffer.tell() >= CHUNK_CHARS:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


def _escape_formula(cell: CsvCell) -> CsvCell:
    """Prefix formula-like text with an apostrophe. This also keeps +48221234567 from becoming 4.82E+10."""
    if not isinstance(cell, str):
        return cell
    return "".join(
        f"'{part}" if FORMULA_PATTERN.match(part) else part for part in CELL_BOUNDARY_PATTERN.split(cell)
    )
