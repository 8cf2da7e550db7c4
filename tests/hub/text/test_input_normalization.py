"""Typed and pasted input is normalized to the clean value, or rejected with the cause."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.config.agent.limits import CallLimits
from hub.config.billing import Price, TenantLimits
from hub.config.connection import HttpHeader
from hub.config.live_transcription import LiveTranscription
from hub.config.provider import Provider
from hub.config.telephony.call_flows import OpeningPeriod
from hub.config.telephony.extensions import Extension, Mailbox
from hub.config.telephony.trunks import Did, Trunk
from hub.config.tenant import TenantProfile
from hub.config.tools.http_tool import HttpTool
from hub.core.settings import Settings
from hub.schema.base import InvalidInputError, strip_number_formatting
from hub.services.knowledge.extractors.registry import extract_document_text
from hub.services.tenant_file.schema import TenantFile
from hub.text.phone_numbers import PhoneNumber, get_number_variants

LIVE_TRANSCRIPTION_FIELDS = {"name": "Assist", "provider": "Ears", "callback_url": "wss://example.com/calls"}
REQUIRED_FIELDS = {
    Did: {},
    Extension: {"number": "201"},
    HttpHeader: {"name": "X-Key"},
    HttpTool: {"name": "points", "url": "https://example.com"},
    LiveTranscription: LIVE_TRANSCRIPTION_FIELDS,
    Price: {"unit": "call_minute"},
    TenantProfile: {"tenant": "acme", "name": "Acme"},
    Provider: {"name": "Main", "vendor": "openai", "scopes": ["sts"]},
    Trunk: {"name": "Office"},
}


def parse_field(model_class, field_name, user_input):
    return model_class.parse(
        REQUIRED_FIELDS.get(model_class, {}) | {field_name: user_input}
    ).to_json_object()[field_name]


@pytest.mark.parametrize(
    "user_input",
    [
        "+44 20 7946 0958",
        "+44 (0)20 7946 0958",
        "+44(0) 20/7946.0958",
        "(+44) 020 7946 0958",
        "+44 (020) 7946-0958",
        "+44\xa020\u202f7946\u20090958\n",
        "+44\u201120\u20137946\u22120958",
        "\u202a+44 20 7946 0958\u202c",
        "\u200f+٤٤ (٠)٢٠ ٧٩٤٦ ٠٩٥٨",
        "\u2066+۴۴ ۲۰ ۷۹۴۶ ۰۹۵۸\u2069",
        "\uff0b\uff14\uff14 20 7946 0958",
        "tel:+44-20-7946-0958",
    ],
)
def test_number_formatting_is_normalized(user_input):
    assert parse_field(Did, "number", user_input) == "+442079460958"
    assert PhoneNumber.parse(user_input, "PL") == PhoneNumber("44", "2079460958")


@pytest.mark.parametrize(
    ("user_input", "expected"),
    [
        ("0044 (0)20 7946 0958", "00442079460958"),
        ("44 (0)20 7946 0958", "442079460958"),
        ("+48 (0)22 123 45 67", "+48221234567"),
        ("(020) 7946 0958", "02079460958"),
        ("(0)20 7946 0958", "02079460958"),
        ("+39 (06) 1234 5678", "+390612345678"),
        ("+800 0123 4567", "+80001234567"),
        ("44 020", "44020"),
    ],
)
def test_only_a_trunk_prefix_after_the_calling_code_is_removed(user_input, expected):
    assert strip_number_formatting(user_input) == expected


@given(st.from_regex(r"\+?(00)?(44)?[0-9*#]{1,12}", fullmatch=True))
def test_number_normalization_is_idempotent(number):
    assert strip_number_formatting(number) == number


@pytest.mark.parametrize(
    ("country", "variants"),
    [
        ("GB", {"+442079460958", "00442079460958", "442079460958", "02079460958", "2079460958"}),
        ("PL", {"+48221234567", "0048221234567", "48221234567", "0221234567", "221234567"}),
        ("IT", {"+390612345678", "00390612345678", "390612345678", "0612345678"}),
        ("US", {"+12025550123", "12025550123", "2025550123"}),
        ("", {"+48221234567", "0048221234567", "48221234567"}),
    ],
)
def test_each_variant_of_a_number_yields_the_others(country, variants):
    assert all(variants <= get_number_variants(variant, country) for variant in variants)


def test_an_extension_has_no_variants_and_a_foreign_number_no_national_one():
    assert get_number_variants("007", "GB") == set()
    assert get_number_variants("+48221234567", "GB") == {"+48221234567", "0048221234567", "48221234567"}


@pytest.mark.parametrize(
    ("model_class", "field_name", "clean"),
    [
        (TenantProfile, "tenant", "acme"),
        (Trunk, "host", "pbx.example.com:5060"),
        (Trunk, "username", "acme-1"),
        (Trunk, "password", "sk-0123456789"),
        (Mailbox, "email", "józef@example.pl"),
        (HttpHeader, "value", "Bearer abc"),
        (Provider, "url", "https://example.com/v1"),
        (LiveTranscription, "callback_url", "wss://example.com/calls"),
        (Extension, "owner", "józef"),
    ],
)
def test_pasted_whitespace_and_invisible_characters_are_removed(model_class, field_name, clean):
    for paste_template in (" {}\r\n", "\xa0{}\t", "\ufeff{}", "{} \u200b", "\u202a{}\u202c"):
        assert parse_field(model_class, field_name, paste_template.format(clean)) == clean


def test_a_name_keeps_invisible_characters_because_it_is_a_row_key():
    assert parse_field(Trunk, "name", "مكتب 2\u200f") == "مكتب 2\u200f"


def test_the_environment_may_come_from_a_file_with_windows_line_ends():
    settings = Settings(public_url=" https://hub.example.com\r", metrics_token="0123456789abcdef\r")
    assert (settings.public_url, settings.metrics_token) == ("https://hub.example.com", "0123456789abcdef")


@pytest.mark.parametrize(
    ("model_class", "field_name", "user_input", "expected"),
    [
        (CallLimits, "max_minutes", "2,5", 2.5),
        (CallLimits, "max_minutes", "1.500", 1.5),
        (CallLimits, "max_minutes", "\u200f٢٫٥", 2.5),
        (HttpTool, "timeout_ms", "1\xa0500", 1500),
        (HttpTool, "timeout_ms", "١٬٥٠٠", 1500),
        (Price, "price", "0,015", "0.015"),
        (TenantLimits, "monthly_spending", "1 500,50", "1500.50"),
        (OpeningPeriod, "opens", "٩.٣٠", "09:30"),
    ],
)
def test_a_quantity_may_have_a_comma_spaces_or_arabic_digits(model_class, field_name, user_input, expected):
    assert parse_field(model_class, field_name, user_input) == expected


@pytest.mark.parametrize(
    ("model_class", "field_name", "user_input", "expected_message"),
    [
        (CallLimits, "max_minutes", "1,000", "Write 1000 or 1."),
        (Price, "price", "1,250", "Write 1250 or 1.25."),
        (TenantLimits, "concurrent_calls", "1.000", "no thousands separator, such as 1000."),
        (TenantLimits, "concurrent_calls", "1,000", "no thousands separator, such as 1000."),
        (TenantLimits, "concurrent_calls", "1,5", "Write a whole number."),
        (CallLimits, "max_minutes", "1 5", "Write a number"),
        (TenantProfile, "tenant", "łódź", "letters a to z"),
        (Trunk, "password", "sk-01234\n56789", "line break"),
        (LiveTranscription, "metadata", '{"a": 1,}', "Remove the comma"),
        (LiveTranscription, "metadata", "{'a': 1}", "straight double quotes"),
        (LiveTranscription, "metadata", '{\n// ours\n"a": 1}', "Remove comments"),
        (LiveTranscription, "metadata", '{"a": 1,5}', "decimal point"),
    ],
)
def test_the_error_names_the_cause(model_class, field_name, user_input, expected_message):
    with pytest.raises(InvalidInputError) as error:
        parse_field(model_class, field_name, user_input)
    assert expected_message in str(error.value)


def test_metadata_may_be_copied_from_a_page_or_a_file():
    metadata = parse_field(LiveTranscription, "metadata", '\ufeff{\r\n\xa0\xa0"desk":\xa0"A\xa0\\"1\\""\r\n}')
    assert json.loads(metadata) == {"desk": 'A\xa0"1"'}


def test_metadata_without_quotes_around_it_keeps_its_types(tmp_path):
    metadata_text = '{"rank": 1, "rates": [1.5], "live": true, "desk": "201", "code": 0700}'
    path = tmp_path / "acme.yaml"
    entry = f"{json.dumps(LIVE_TRANSCRIPTION_FIELDS)[:-1]}, metadata: {metadata_text}}}"
    path.write_text(f"tenant: acme\nname: 1\nlive_transcriptions:\n- {entry}")
    (live_transcription,) = TenantFile(path).parse_contents({}).live_transcriptions
    assert live_transcription.metadata == '{"rank":1,"rates":[1.5],"live":true,"desk":"201","code":"0700"}'


def test_trailing_whitespace_does_not_change_markdown():
    clean = "---\ntitle: FAQ\n---\n# Hours\n\nNine to five.\n"
    assert (
        extract_document_text("a.md", clean.replace("\n", " \t\r\n").encode()) == "# Hours\n\nNine to five."
    )
