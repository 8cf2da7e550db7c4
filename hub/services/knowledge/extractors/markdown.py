"""Extracting text from Markdown, without its link targets, comments and inline HTML."""

import re
from html import unescape

_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?s)<!--(?:(?!<!--).)*?-->", ""),
        # Applied twice, for an image inside a link.
        *[(r"!?\[([^\][\n]*)\](?:\((?:[^()\n]|\([^()\n]*\))*+\)|\[\w[\w -]*\])", r"\1")] * 2,
        (r"(?m)^ {0,3}\[[^\]\n]+\]: *(?:<|https?:|mailto:|[./#])\S*(?: +[\"'(].*)?$", ""),
        (r"(?m)^(#+ .*[^\s#]) +#+ *$", r"\1"),
        (r"(?i)<summary>\s*", "\n\n###### "),
        (r"(?i)</summary>|</?(?:details|p|div)(?: [^<>]*)?>", "\n\n"),
        (r"(?i)<br */?>", " "),
        (r"(?i)</?(?:a|b|i|em|strong|span|img|sub|sup|kbd|code|center)(?: [^<>]*)?>", ""),
    )
]
_FRONT_MATTER = re.compile(r"\A---\n(?:\w[\w-]*:.*\n)(?:.*\n){0,50}?---\n")
_FENCED_CODE = re.compile(r"(?ms)^ {0,3}(```|~~~)[^`\n]*\n(.*?)(?:^ {0,3}\1+[`~]* *$|\Z)")
_TABLE = re.compile(r"(?m)^(?=.*\|)(.+)\n(?=.*\|)(?=.*-)[-|: ]+$((?:\n(?=.*\|).+)*)")


def extract_markdown_text(source: str) -> str:
    lines = (line.rstrip() for line in source.splitlines())
    first, *rest = _FENCED_CODE.split(_FRONT_MATTER.sub("", "\n".join(lines)))
    parts = [_strip_markup(first)]
    for code, prose in zip(rest[1::3], rest[2::3], strict=True):
        # A comment in a code block must not be parsed as a heading.
        parts += [re.sub(r"(?m)^[ #]*# ", "", code), _strip_markup(prose)]
    return "".join(parts)


def _strip_markup(text: str) -> str:
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return re.sub(r"&#?\w{1,10};", lambda entity: unescape(entity[0]), _TABLE.sub(_flatten_table, text))


def _flatten_table(table: re.Match[str]) -> str:
    """Convert a table to list items that repeat the column names, so that each row is self-contained."""
    column_names, *rows = (
        [cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip().removeprefix("|"))]
        for line in (table[1] + table[2]).split("\n")
    )
    labels = {column: f"{name}: " for column, name in enumerate(column_names) if name and rows}
    return "\n".join(
        "- " + "; ".join(labels.get(column, "") + cell for column, cell in enumerate(cells) if cell)
        for cells in rows or [column_names]
    )
