"""Importing recorded calls from audio files, on the page and in the API."""

from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from threading import Barrier

import pytest

from hub.db.tables import CallRow
from hub.services.calls import audio_import
from tests.support.audio_files import build_wav, generate_tone_samples
from tests.support.environment import get_stored_file_path
from tests.support.factories import routed_calls
from tests.support.lookups import find_resource_row

CALLS_API_PATH = "/api/v1/tenants/acme/calls"
CALLER_SAMPLES = generate_tone_samples(300)
CALLEE_SAMPLES = generate_tone_samples(500)


def build_upload(*channels, name="a.wav"):
    return BytesIO(build_wav(*channels)), name


def test_stereo_swapped_stereo_and_separate_files_give_the_same_recording(api):
    upload_variants = [
        {"file": build_upload(CALLER_SAMPLES, CALLEE_SAMPLES)},
        {"file": build_upload(CALLEE_SAMPLES, CALLER_SAMPLES), "caller_channel": "right"},
        {"caller_file": build_upload(CALLER_SAMPLES), "callee_file": build_upload(CALLEE_SAMPLES)},
    ]
    responses = [api.post(CALLS_API_PATH, data=data) for data in upload_variants]
    assert [response.status_code for response in responses] == [201] * 3
    assert len({api.get(response.json["recording"]).data for response in responses}) == 1


def test_freepbx_file_name_sets_the_parties_and_links_the_extension(api, tenant_scope):
    routed_calls.create_extension(tenant_scope, "299", owner="clerk")
    name = "out-15550100123-299-20200101-010000-1577836800.7.wav"
    call = api.post(CALLS_API_PATH, data={"file": build_upload(CALLER_SAMPLES, name=name)}).json
    assert call["caller"] == "299"
    assert call["callee"] == "15550100123"
    assert call["direction"] == "outbound"
    assert call["started_at"] == "2020-01-01T00:00:00+00:00"
    assert call["seconds"] == 2
    links = tenant_scope.get_row(CallRow, id=call["id"]).extensions
    assert [link.extension_id for link in links] == [find_resource_row(tenant_scope, "299").id]


def test_repeated_import_is_idempotent(api):
    first_response = api.post(CALLS_API_PATH, data={"file": build_upload(CALLER_SAMPLES), "external_id": "7"})
    repeat_response = api.post(
        CALLS_API_PATH, data={"file": build_upload(CALLEE_SAMPLES), "external_id": "7"}
    )
    assert repeat_response.status_code == 200
    assert repeat_response.json["id"] == first_response.json["id"]
    assert [
        api.post(CALLS_API_PATH, data={"file": build_upload(CALLEE_SAMPLES, name=name)}).status_code
        for name in "ab"
    ] == [
        201,
        200,
    ]


def test_concurrent_identical_imports_create_one_call_and_one_file(api, monkeypatch):
    barrier = Barrier(2, timeout=20)
    decode = audio_import._decode_channels
    monkeypatch.setattr(
        audio_import, "_decode_channels", lambda *arguments: (barrier.wait(), decode(*arguments))[1]
    )
    with ThreadPoolExecutor() as pool:
        responses = list(
            pool.map(
                lambda _: api.post(CALLS_API_PATH, data={"file": build_upload(CALLER_SAMPLES)}), range(2)
            )
        )
    assert sorted(response.status_code for response in responses) == [200, 201]
    assert [path.stem for path in get_stored_file_path("").rglob("*.wav")] == [responses[0].json["id"]]


def test_a_voicemail_reaches_its_owner(api, tenant_scope, create_client):
    routed_calls.create_extension(tenant_scope, "299", owner="clerk")
    api.post(
        CALLS_API_PATH,
        data={"file": build_upload(CALLER_SAMPLES), "voicemail": "299", "caller": "+1 555 010 0123"},
    )
    assert "+15550100123" in create_client("clerk").get_page("/t/acme/voicemail").get_text()


@pytest.mark.parametrize(
    ("fields", "expected_error"),
    [
        ({"started_at": "01/02/2027"}, "started_at: Write a date and time"),
        ({"calller": "1"}, "calller: There is no such setting"),
        ({"voicemail": "299"}, "a.wav holds no message"),
    ],
)
def test_rejected_import_stores_nothing(api, fields, expected_error):
    assert (
        expected_error
        in api.post(CALLS_API_PATH, data={"file": build_upload(CALLER_SAMPLES * 0)} | fields).json["error"][
            "message"
        ]
    )
    assert api.get(CALLS_API_PATH).json["items"] == []


def test_oversized_file_is_rejected(api, monkeypatch):
    monkeypatch.setattr(audio_import, "MAX_UPLOAD_BYTES", 1000)
    assert (
        "a.wav is larger than"
        in api.post(CALLS_API_PATH, data={"file": build_upload(CALLER_SAMPLES)}).json["error"]["message"]
    )


def test_page_shows_a_result_for_each_file(tenant_admin_client):
    files = [
        build_upload(CALLEE_SAMPLES, name="a-out.wav"),
        (BytesIO(), "<b>.wav"),
        build_upload(CALLER_SAMPLES, name="a-in.wav"),
        build_upload(CALLER_SAMPLES),
    ]
    page = tenant_admin_client.submit_form("/t/acme/uploads", files=files)
    assert page.get_texts("#results tbody tr") == [
        "a-in.wav, a-out.wav Added Call of 0:02",
        "<b>.wav Not added <b>.wav is empty.",
        "a.wav Added Call of 0:02",
    ]
    assert [tenant_admin_client.get_page(link["href"]).status for link in page.select("#results a")] == [
        200,
        200,
    ]
    assert "Choose from 1 to 100 files" in tenant_admin_client.submit_form("/t/acme/uploads").get_field_error(
        "files"
    )


def test_call_without_parties_is_listed_by_file_name_and_has_no_route(api, tenant_admin_client):
    call_id = api.post(CALLS_API_PATH, data={"file": build_upload(CALLER_SAMPLES)}).json["id"]
    assert tenant_admin_client.get_page("/t/acme/calls").get_texts(".call-link") == ["a.wav"]
    page = tenant_admin_client.get_page(f"/t/acme/calls/{call_id}?tab=route")
    assert page.get_texts(".route li") == ["0:02 End Answered (uploaded)"]
    assert "→" not in page.get_text(".call header")
