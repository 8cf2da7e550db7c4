"""Extracting text from HTML, with # before each heading and one line for each list item and table row."""

import re
from collections.abc import Iterator

from bs4 import BeautifulSoup, Tag
from bs4.element import NavigableString, PageElement

_INVISIBLE_TAGS = {"script", "style", "title", "nav", "template", "noscript", "svg", "select", "iframe"}
_HEADING_PREFIXES = {f"h{level}": "#" * level for level in range(1, 7)} | {"summary": "######"}
_BLOCK_TAGS = re.compile(
    "p|div|section|article|aside|blockquote|pre|table|caption|ul|ol|dl|dt|header|footer|main"
    "|address|figure|figcaption|details|form|fieldset|legend|center|hr"
)
MAX_COLSPAN = 100


def extract_html_text(markup: bytes | str) -> str:
    text = "".join(_iter_text_fragments(BeautifulSoup(markup, "lxml")))
    lines = (" ".join(line.split()).replace(" ; ", "; ") for line in text.split("\n"))
    return "\n".join(line for line in lines if not re.fullmatch("#+|-", line))


def _iter_text_fragments(page: BeautifulSoup) -> Iterator[str]:
    panel_ids = {
        element_id
        for tag in page.select("[aria-controls]")
        for element_id in str(tag["aria-controls"]).split()
    }
    labels: dict[int, str] = {}
    # Each node is paired with the tag name of the heading, list item or row whose line contains it.
    stack: list[tuple[PageElement | str, str]] = [(page, "")]
    while stack:
        node, line_tag = stack.pop()
        if type(node) is str:
            yield node
        elif type(node) is NavigableString:
            yield re.sub(r"\s+", " ", node)
        elif isinstance(node, Tag) and _is_visible(node, panel_ids):
            if node.name == "table":
                labels |= _build_cell_labels(node)
            prefix, suffix, line_tag = _get_delimiters(node, line_tag)
            yield labels.get(id(node), prefix)
            stack += [(suffix, ""), *((child, line_tag) for child in reversed(node.contents))]


def _is_visible(tag: Tag, panel_ids: set[str]) -> bool:
    """Return whether `tag` is content. Collapsed accordion and tab panels are, as they hold FAQ answers."""
    is_panel = tag.get("id") in panel_ids or tag.get("role") in ("region", "tabpanel")
    return tag.name not in _INVISIBLE_TAGS and (is_panel or tag.get("hidden") in (None, "until-found"))


def _get_delimiters(tag: Tag, line_tag: str) -> tuple[str, str, str]:
    """Return the text before and after `tag`, and the `line_tag` of its children."""
    is_block = _BLOCK_TAGS.fullmatch(tag.name)
    if line_tag in _HEADING_PREFIXES:
        separator = " " if is_block or tag.name == "br" else ""
        return separator, separator, line_tag
    if tag.name in _HEADING_PREFIXES:
        return f"\n\n{_HEADING_PREFIXES[tag.name]} ", "\n\n", tag.name
    if tag.name in ("li", "tr"):
        return ("\n\n", "\n\n", "") if _is_layout(tag) else ("\n- ", "", tag.name)
    if is_block or tag.name in ("br", "dd", "td", "th"):
        separator = " "
        if is_block and not line_tag:
            separator = "\n\n"
        elif tag.name == "br" and not line_tag:
            separator = "\n"
        return separator, separator if is_block else "", line_tag
    return "", "", line_tag


def _is_layout(tag: Tag) -> bool:
    """Return whether a row or list item is used for layout, and so contains headings or tables."""
    return any(
        isinstance(descendant, Tag) and (descendant.name in _HEADING_PREFIXES or descendant.name == "table")
        for descendant in tag.descendants
    )


def _build_cell_labels(table: Tag) -> dict[int, str]:
    """Return a prefix with the column's name for each cell, by `id()`, so that rows are self-contained."""
    groups = [table, *table.find_all(("thead", "tbody", "tfoot"), recursive=False)]
    rows = [row for group in groups for row in group.find_all("tr", recursive=False) if not _is_layout(row)]
    column_names: list[str] = []
    labels = {}
    for row_index, cells in enumerate(row.find_all(("td", "th"), recursive=False) for row in rows):
        column = 0
        for cell in cells:
            name = column_names[column] if column < len(column_names) else ""
            labels[id(cell)] = ("; " if column else "") + (name and f"{name}: ")
            column += _get_colspan(cell)
        if not row_index and all(map(_is_header_cell, cells)):
            column_names = [
                " ".join(cell.get_text(" ").split()) for cell in cells for _ in range(_get_colspan(cell))
            ]
    return labels


def _is_header_cell(cell: Tag) -> bool:
    """Return whether `cell` is a TH or all bold, which is how most Word documents mark a header."""
    bold_text = "".join(element.get_text(strip=True) for element in cell.find_all(("b", "strong")))
    return cell.name == "th" or cell.get_text(strip=True) == bold_text


def _get_colspan(cell: Tag) -> int:
    match = re.match(r"[1-9][0-9]{0,2}", str(cell.get("colspan")))
    return min(int(match[0]), MAX_COLSPAN) if match else 1
