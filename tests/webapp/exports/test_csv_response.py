"""CSV responses: encoding, formula escaping and streaming."""

import csv
from decimal import Decimal
from io import StringIO

import pytest
from flask import Flask
from hypothesis import given
from hypothesis import strategies as st

from webapp.exports import csv_response

APP = Flask(__name__)


def build_csv(*rows):
    with APP.test_request_context():
        return csv_response.send_csv("a.csv", ["Heading"], rows).get_data()


def parse_rows(data, delimiter=","):
    return list(csv.reader(StringIO(data.decode("utf-8-sig"), newline=""), delimiter=delimiter))[1:]


def test_csv_has_a_utf8_bom_and_preserves_text_and_numbers():
    row = ["مرحبا", 'Łódź, "centrum"\nul. Długa', -1, Decimal("-0.50"), None, "front-desk@pbx"]
    assert build_csv(row).startswith(b"\xef\xbb\xbfHeading\r\n")
    assert parse_rows(build_csv(row)) == [[*row[:2], "-1", "-0.50", "", row[-1]]]


@pytest.mark.parametrize("text", ["=1+1", "+48221234567", "-1+1", "@SUM(A1)", "  =1", "\uff1d1"])
def test_formula_prefix_is_escaped_without_truncation(text):
    assert parse_rows(build_csv([text])) == [[f"'{text}"]]


@given(st.lists(st.text(' \t\r\n;,"=+-@a', max_size=8), min_size=1, max_size=3), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_with_any_delimiter(row, delimiter):
    parsed_cells = [cell.lstrip() for line in parse_rows(build_csv(row), delimiter) for cell in line]
    assert [cell for cell in parsed_cells if cell.startswith(("=", "+", "-", "@"))] == []


def test_rows_are_consumed_lazily():
    rows = iter([["x" * 1000]] * 1000)
    with APP.test_request_context():
        response = csv_response.send_csv("a.csv", ["Heading"], rows)
        next(response.iter_encoded())
        response.close()
    assert len(list(rows)) > 900
