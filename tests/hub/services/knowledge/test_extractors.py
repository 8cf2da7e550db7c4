import io
import random

import docx
import pypdfium2
import pytest

from hub.schema.base import InvalidInputError
from hub.services.knowledge.chunking import iter_article_chunks
from hub.services.knowledge.extractors.registry import EXTRACTORS, extract_document_text
from tests.support.browser import launch_chromium

LONG_TEXT = (
    "You can send anything back within thirty days, and we refund the postage once the parcel is here."
)
SECTIONS = {
    "Returns": LONG_TEXT,
    "Płatność": "Przyjmujemy gotówkę.",
    "الدفع": "نقبل XR7 خلال 30 يوما، ولا نأخذ البطاقات.",
}
MARKDOWN = "".join(f"## {heading}\n\n{text}\n\n" for heading, text in SECTIONS.items())
HTML = (
    "<meta charset=utf-8><title>Shop</title><style>* {font-family: DejaVu Sans}</style><!-- a\nnote -->"
    + "".join(
        f"<h2 dir=auto>\n{heading}</h2><p dir=auto>{text.replace(' ', chr(10))}<script>let x</script>"
        for heading, text in SECTIONS.items()
    )
)


def extract_sections(name, data):
    return {chunk.heading: chunk.text for chunk in iter_article_chunks(extract_document_text(name, data))}


def build_docx():
    document = docx.Document()
    file = io.BytesIO()
    for heading, text in SECTIONS.items():
        document.add_heading(heading)
        document.add_paragraph(text)
    document.save(file)
    return file.getvalue()


@pytest.fixture(scope="module")
def pdf():
    with launch_chromium() as browser:
        page = browser.new_page()
        page.set_content(HTML)
        return page.pdf(format="A5")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", " \n"])
def test_text_reads_the_same_however_it_was_saved(encoding, newline):
    assert extract_sections("FAQ.MD", MARKDOWN.replace("\n", newline).encode(encoding)) == SECTIONS


def test_each_format_keeps_its_headings(pdf):
    assert extract_sections("a.html", HTML.encode()) == SECTIONS
    assert extract_sections("a.docx", build_docx()) == SECTIONS
    assert extract_sections("a.pdf", pdf) == SECTIONS


def test_a_page_in_a_declared_encoding_is_read():
    assert (
        extract_document_text("a.htm", "<meta charset=windows-1250><p>Płatność".encode("cp1250"))
        == "Płatność"
    )


def test_table_row_includes_its_column_names():
    table = b"<table><tr><th>Part<th>Price</tr><tr><td><p>XR7</p></td><td>9</td></tr></table>"
    assert extract_document_text("a.html", table).endswith("\n- Part: XR7; Price: 9")


def test_markdown_front_matter_and_link_targets_are_removed():
    assert (
        extract_document_text("a.md", b"---\ntitle: A\n---\nSee [our terms](https://example.com/terms).")
        == "See our terms."
    )


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.html", "<h2><div>Our<br>pets</div></h2><p>Dogs."),
        ("a.html", "<details><summary>Our pets</summary>Dogs.</details>"),
        ("a.html", "<h3><button aria-controls=a>Our pets</button></h3><p id=a hidden>Dogs.<p hidden>No."),
        ("a.html", "<table><tr><td><nav>Home</nav><td><h1>Our pets</h1><div>Dogs.</div></table>"),
        ("a.html", "<ul><li><h2>Our pets</h2><p>Dogs.</ul>"),
        ("a.html", "<div>" * 5000 + "<h2>Our pets</h2>Dogs."),
        ("a.md", "## Our pets ##\n<!-- Staff\nonly -->\nDogs."),
        ("a.md", '# Our&nbsp;pets\n[Dogs](https://a.test/b_(c) "Title").\n\n[1]: https://a.test'),
        ("a.md", "# [Our][1] pets\n```sh\n# Dogs.\n```"),
        ("a.md", "<details><summary><b>Our pets</b></summary>\nDogs.\n</details>"),
    ],
    ids=lambda value: value[-30:],
)
def test_markup_of_real_pages_leaves_a_heading_and_its_text(name, source):
    assert [
        (chunk.heading, chunk.text)
        for chunk in iter_article_chunks(extract_document_text(name, source.encode()))
    ] == [("Our pets", "Dogs.")]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.html", "<table><thead><tr><td><th>Price<tbody><tr><th><div>XR7</div><td><div>9</div></table>"),
        ("a.html", "<table><tr><th colspan=1><th colspan=2>Price<tr><td>XR7<td colspan=2>9</table>"),
        ("a.md", "| | Price |\r\n|:--|--:|\r\n| XR7 | 9 |"),
    ],
)
def test_a_cell_stays_with_its_row_and_column(name, source):
    assert extract_document_text(name, source.encode()).split("\n")[-1] == "- XR7; Price: 9"


def test_a_bold_first_row_in_word_names_the_columns():
    document = docx.Document()
    file = io.BytesIO()
    for row, texts in zip(document.add_table(2, 2).rows, [("Part", "Price"), ("XR7", "9")], strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.paragraphs[0].add_run(text).bold = "Part" in texts
    document.save(file)
    assert extract_document_text("a.docx", file.getvalue()).endswith("\n- Part: XR7; Price: 9")


def test_adjacent_blocks_are_separated():
    page = b"<address>Street 1</address><address>555</address><footer>Shop</footer>a<hr>b"
    assert extract_document_text("a.html", page).split() == ["Street", "1", "555", "Shop", "a", "b"]


def build_blank_pdf():
    document = pypdfium2.PdfDocument.new()
    file = io.BytesIO()
    document.new_page(100, 100)
    document.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.doc", b"x", "Save it as Markdown"),
        ("a.txt", "Płatność".encode("cp1250"), "not text in UTF-8"),
        ("a.txt", b"", "no text"),
        ("a.pdf", b"Hello", "not a PDF"),
        ("a.pdf", build_blank_pdf(), "OCR"),
        ("a.docx", build_docx()[:5000], "damaged"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_unreadable_file_reports_the_reason(name, data, cause):
    with pytest.raises(InvalidInputError, match=cause):
        extract_document_text(name, data)


@pytest.mark.parametrize("suffix", EXTRACTORS)
def test_corrupt_file_yields_text_or_an_error_message(suffix, pdf):
    rng = random.Random(0)
    original = {".pdf": pdf, ".docx": build_docx(), ".html": HTML.encode()}.get(suffix, MARKDOWN.encode())
    for _ in range(30):
        offset = rng.randrange(len(original))
        try:
            outcome = extract_document_text(
                f"a{suffix}", original[:offset] + rng.randbytes(4) + original[offset + rng.randrange(50) :]
            )
        except InvalidInputError as error:
            outcome = str(error)
        assert outcome.encode()
        assert "\0" not in outcome
