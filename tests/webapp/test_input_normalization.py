"""Normalization of names and numbers in search fields and at sign-in."""

from sqlalchemy import literal, select

from hub.db.search import substring
from hub.db.tables import Role
from hub.services.accounts import users
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.calls import queries as call_queries
from tests.support.factories import sample_data

MATCHING_QUERIES = {
    "Zażółć ŁÓDŹ": ["łódź", "ZAŻÓŁĆ łó", "lodz", "ło\u0301dz\u0301", "\u200eółć\xa0ł"],
    "Z\u0307o\u0301łw\xa0morski": ["żółw m"],
    "أَحْمَد 12": ["احمد", "أحمد ١٢"],
    "50% [a-z] (b)* c\\d ^$.": ["0% [A-Z] (b)* c\\d ^$.", ""],
}
NON_MATCHING_QUERIES = ["łódka", ".*", "[b-ż]", "\\w", "_", "محمد"]


def test_name_search_ignores_case_and_accents(any_database, session):
    def is_match(text, query, matcher=substring.match_name):
        return session.scalar(select(matcher(literal(text), query)))

    for text, expected_queries in MATCHING_QUERIES.items():
        assert [
            query for query in (*expected_queries, *NON_MATCHING_QUERIES) if is_match(text, query)
        ] == expected_queries
    assert is_match("ŁÓDŹ", "łódź", substring.match_text)
    assert is_match("Order 12", "ORDER\xa0١٢", substring.match_text)


def test_complete_number_matches_its_calls_in_every_format(tenant_scope):
    expected_ids = {
        sample_data.create_call("acme", sample_data.FAILED_CALL_EVENTS, caller=caller)
        for caller in ("+442079460958", "02079460958")
    }
    sample_data.create_call("acme", sample_data.FAILED_CALL_EVENTS, caller="+492079460958")
    for user_input in (
        "020 7946 0958",
        "0044 20 7946 0958",
        "\u202a+44 (0)20 7946 0958\u202c",
        "٠٢٠٧٩٤٦٠٩٥٨",
    ):
        assert {
            call.id
            for call in call_queries.search_calls(
                tenant_scope, call_queries.CallQuery(number=user_input), 9
            ).items
        } == expected_ids


def test_a_pasted_user_name_and_one_time_password_sign_in(session, tenant_scope, create_client):
    account = users.UserAccount(name="Józef", username="józef", role=Role.END_USER)
    password = users.create_user(session, OPERATOR_ACTOR, account, tenant_scope.tenant)
    assert create_client().sign_in("\u200eJo\u0301zef ", f" {password}\xa0").status == 200
    assert create_client().sign_in("owner", "correct horse battery ").status == 422
