import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from hub.core import logging_config
from hub.db.engine import open_session

CALL_CONTEXT = logging_config.LogContext("acme", "c1")


def format_record(message, *, raised=False):
    error = (ValueError, ValueError(message), None) if raised else None
    return logging_config.LogFormatter("media").format(
        logging.LogRecord("hub", logging.INFO, "", 0, "%s", (message,), error)
    )


def test_log_context_applies_inside_its_block_and_to_bound_functions():
    with logging_config.log_context(CALL_CONTEXT):
        assert re.fullmatch(r"[\d-]{10} [\d:]{8} INFO hub tenant=acme call=c1: Olá.", format_record("Olá."))
        bound_format = logging_config.bind_log_context(format_record)
    assert format_record("Hi.").endswith("INFO hub: Hi.")
    with ThreadPoolExecutor(1) as pool:
        assert "call=c1" in pool.submit(bound_format, "Hi.").result()


@given(st.text() | st.text("\n\r\x1b\x85\u2028\u202e a"))
def test_message_cannot_inject_lines_or_terminal_escapes(message):
    first, *rest = format_record(message, raised=True).splitlines()
    assert first.isprintable()
    assert all(line.startswith("    ") and line.isprintable() for line in rest)
    assert len(format_record(message).splitlines()) == 1


def test_json_keeps_any_text_on_one_line(set_env):
    set_env(AIHUB_LOG_FORMAT="json")
    message = 'a"}\n{"level": "error\u2028\ud800'
    with logging_config.log_context(CALL_CONTEXT):
        [line] = format_record(message, raised=True).splitlines()
    fields = json.loads(line)
    assert fields.pop("time").endswith("+00:00")
    assert fields == {
        "level": "info",
        "process": "media",
        "logger": "hub",
        "message": message,
        "tenant": "acme",
        "call": "c1",
        "traceback": f"ValueError: {message}",
    }


@pytest.mark.parametrize("log_format", ["text", "json"])
@pytest.mark.parametrize(
    "message",
    [
        "password hunter2/2024 was refused",
        "https://user:hunter2@example.com/",
        "GET /stream?ticket=hunter2",
        "Authorization: Bearer hunter2abc",
        "[type=int_parsing, input_value='hunter2', input_type=str]",
        "From: <sip:+15550100@example.com>",
    ],
)
def test_secrets_and_numbers_that_errors_quote_are_hidden(set_env, log_format, message):
    set_env(AIHUB_LOG_FORMAT=log_format, DATABASE_URL="postgresql://hub:hunter2%2F2024@db/hub")
    line = format_record(message, raised=True)
    assert line.count("[hidden]") == 2
    assert not re.search("hunter2|5550100", line)


def test_the_database_s_errors_quote_no_values():
    with open_session() as session, pytest.raises(DBAPIError) as raised:
        session.execute(text("SELECT :number FROM nowhere"), {"number": "+15550100"})
    assert "5550100" not in str(raised.value)
