"""Full-text search of calls, on both databases."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import delete, select, text, update

from hub.db.search import full_text
from hub.db.tables import PassageRow, SummaryRow, TranscriptRow
from hub.services.calls import queries as call_queries
from tests.support.factories import sample_data, transcribed_calls

QUERIES_BY_TEXT = {
    "Zażółć gęślą jaźń, w Łodzi": ["zazolc", "LODZI", "gęśl", "jaźń, zażółć", "gesla"],
    "Le cafe\u0301 de l’été, Straße": ["CAFÉ", "l'ete", "strasse"],
    "أُرِيدُ الفاتورة رقم ٤٥٦": ["اريد", "فاتوره", "بالفاتورة؟", "456"],
    "Order AB-1234 is NOT near": [
        "ab-1234",
        "AB 123",
        '"is not near"',
        "(order) NOT near*",
        'order"',
        "ab:1234",
    ],
    "我想退款。": ["退款"],
    "मुझे किताब चाहिए": ["किताब"],
}
NON_MATCHING_QUERIES = ['"near not"', '"orde"', "or", "order zazolc", "*", '""', "%", "'", "款退", "कि"]


SEARCH_STRATEGIES = {
    "sequential scan": {},
    "common": {"SEQUENTIAL_SCAN_CALLS": 0},
    "rare": {"SEQUENTIAL_SCAN_CALLS": 1, "COMMON_TERM_RATIO": 0},
    "medium frequency": {"SEQUENTIAL_SCAN_CALLS": 1, "COMMON_TERM_RATIO": 0, "MAX_RARE_TERM_HITS": 1},
}


@pytest.fixture(params=SEARCH_STRATEGIES)
def search_call_ids(any_database, tenant_scope, monkeypatch, request):
    for name, value in SEARCH_STRATEGIES[request.param].items():
        monkeypatch.setattr(full_text, name, value)
    return lambda query, **filters: [
        call.id
        for call in call_queries.search_calls(
            tenant_scope, call_queries.CallQuery(q=query, **filters), 9
        ).items
    ]


def test_search_normalizes_case_accents_and_scripts(search_call_ids, tenant_scope):
    ids = {
        transcript: transcribed_calls.create_transcribed_call(tenant_scope, transcript)
        for transcript in QUERIES_BY_TEXT
    }
    for transcript, queries in QUERIES_BY_TEXT.items():
        for query in queries:
            page = call_queries.search_calls(tenant_scope, call_queries.CallQuery(q=query), 9)
            assert {call_id: snippet.text for call_id, snippet in page.snippets.items()} == {
                ids[transcript]: transcript
            }, query
    assert [query for query in NON_MATCHING_QUERIES if search_call_ids(query)] == []


@pytest.mark.parametrize("search_call_ids", ["rare"], indirect=True)
def test_any_transcript_text_is_a_query_that_matches_it(search_call_ids, tenant_scope):
    call_id = transcribed_calls.create_transcribed_call(tenant_scope, "x")

    @settings(max_examples=60)
    @given(
        st.text(
            st.characters(min_codepoint=32, codec="utf-8") | st.sampled_from("'\"\\*:&|!()^- "), max_size=30
        )
    )
    def assert_text_matches(query):
        tenant_scope.session.execute(update(TranscriptRow).values(text=f"found {query}"))
        assert [
            call.id
            for call in call_queries.search_calls(
                tenant_scope, call_queries.CallQuery(q=f"found {query}"), 9
            ).items
        ] == [call_id]

    assert_text_matches()


def test_every_kind_of_text_is_searched_within_the_tenant_and_the_filters(
    search_call_ids, tenant_scope, tenants
):
    transcribed_calls.create_transcribed_call(tenants["other"], "refund")
    transcribed_call_id = transcribed_calls.create_transcribed_call(tenant_scope, "A refund", caller="555")
    voicemail_id = transcribed_calls.create_transcribed_voicemail(tenant_scope, "201", "refund please")
    agent_call_id = transcribed_calls.create_summary(
        tenant_scope, sample_data.create_call("acme"), "They want a refund."
    )
    assert search_call_ids("refund") == [voicemail_id, transcribed_call_id, agent_call_id]
    assert search_call_ids("refund", number="555", extension="201", outcome="answered") == [
        transcribed_call_id
    ]
    assert search_call_ids("طلبي sales refund") == [agent_call_id]
    assert search_call_ids("held") == search_call_ids("search_knowledge") == []


@pytest.mark.parametrize("newer_call_count", [0, 3, 5])
def test_page_is_filled_regardless_of_the_age_of_its_matches(any_database, tenant_scope, newer_call_count):
    ids = [
        transcribed_calls.create_transcribed_call(tenant_scope, transcript)
        for transcript in ["a refund"] * 3 + ["hello"] * newer_call_count
    ]
    newest_first = [
        call.id
        for call in call_queries.search_calls(tenant_scope, call_queries.CallQuery(), 9).items
        if call.id in ids[:3]
    ]
    page = call_queries.search_calls(tenant_scope, call_queries.CallQuery(q="refund"), 1)
    assert [call.id for call in page.items] == newest_first[:1]
    assert page.next_cursor


def test_index_tracks_inserts_updates_and_deletes(search_call_ids, tenant_scope, session):
    call_id = transcribed_calls.create_summary(
        tenant_scope, transcribed_calls.create_transcribed_call(tenant_scope, "apples"), "pears"
    )
    assert search_call_ids("apples pears") == [call_id]
    session.execute(text("UPDATE transcripts SET text = 'plums'"))
    assert search_call_ids("apples") == []
    assert search_call_ids("plums pears") == [call_id]
    session.execute(delete(TranscriptRow))
    transcribed_calls.create_transcript(tenant_scope, call_id, "figs")
    assert search_call_ids("plums") == []
    assert search_call_ids("figs") == [call_id]
    session.execute(delete(SummaryRow))
    assert search_call_ids("pears") == []
    assert search_call_ids("figs") == [call_id]
    session.delete(session.get(call_queries.CallRow, call_id))
    assert search_call_ids("figs") == []
    assert session.scalar(select(PassageRow)) is None


def test_a_change_during_indexing_is_not_lost(search_call_ids, tenant_scope, monkeypatch):
    call_id = transcribed_calls.create_transcribed_call(tenant_scope, "before")
    load_texts = full_text.load_passage_texts

    def load_texts_then_update(connection, ids):
        monkeypatch.setattr(full_text, "load_passage_texts", load_texts)
        texts = load_texts(connection, ids)
        connection.execute(update(TranscriptRow).values(text="after"))
        return texts

    monkeypatch.setattr(full_text, "load_passage_texts", load_texts_then_update)
    assert search_call_ids("before") == []
    assert search_call_ids("after") == [call_id]


def test_pages_and_api_show_snippets_and_preserve_the_query(
    any_database, tenant_admin_client, api, tenant_scope
):
    older_call_id = transcribed_calls.create_summary(
        tenant_scope,
        transcribed_calls.create_transcribed_call(tenant_scope, "Hello"),
        "one " * 40 + "Refunded " + "two " * 40,
    )
    transcribed_calls.create_transcribed_call(tenant_scope, "Hello", "A <b>refund</b> now")
    page = tenant_admin_client.get_page("/t/acme/calls?q=refund")
    assert page.get_texts(".snippet mark") == ["<b>refund</b>", "Refunded"]
    assert page.select(".call-link")[1]["hx-get"].endswith("tab=summary")
    first_page = api.get("/api/v1/tenants/acme/calls?q=refund&limit=1").json
    assert first_page["items"][0]["snippet"] == {"source": "transcript", "text": "A <b>refund</b> now"}
    [second_item] = api.get(first_page["next"]).json["items"]
    assert second_item["id"] == older_call_id
    assert second_item["snippet"]["text"] == f"…{'one ' * 6}Refunded {'two ' * 18}…"
