"""Sound Files → Generate sound file, and sounds as text in the API and in tenant files."""

import struct
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from hub.audio import g711
from hub.core.errors import ProviderError
from hub.providers.errors import TtsMismatchError
from hub.providers.registry import VENDORS
from hub.schema.base import InvalidInputError
from hub.services import tts_job
from hub.services.jobs import queue as job_queue
from hub.services.sound_files import storage as sound_storage
from hub.services.tenant_file.exporter import export_tenant_file
from hub.services.tenant_file.importer import apply_tenant_file
from tests.doubles.openai import SPEECH_HERTZ, generate_tone, measure_tone_seconds
from tests.support.browser import get_button
from tests.support.environment import get_stored_file_path
from tests.support.job_runner import run_pending_jobs
from tests.support.lookups import find_resource_row
from tests.support.programs import require_program

LIST, NEW, API = "/t/acme/sounds", "/t/acme/sounds/generate", "/api/v1/tenants/acme/sounds"
TEXT = "Thank you for calling. Press one for our workshop."  # a second of the double's speech
LONG = " ".join(f"This is sentence number {number}." for number in range(170))


def heard(tenant_scope, name="Menu"):
    return measure_tone_seconds(
        SPEECH_HERTZ,
        get_stored_file_path(
            find_resource_row(tenant_scope, name).resource.get_storage_key("acme")
        ).read_bytes(),
    )


def previewed(tenant_admin_client, **typed):
    """The audio that the form then carries."""
    waiting = tenant_admin_client.post_action(f"{LIST}/preview", **typed)
    run_pending_jobs()
    return tenant_admin_client.get_page(waiting.select("[hx-get]")[0]["hx-get"]).select("[name=audio]")[0][
        "value"
    ]


def spoil(monkeypatch, error, word=""):
    speak = VENDORS["openai"].synthesize

    def spoilt(self, stage, text):
        yield from speak(self, stage, text)
        if word in text:
            raise error

    monkeypatch.setattr(VENDORS["openai"], "synthesize", spoilt)


def test_nothing_is_generated_while_text_to_speech_is_off(tenant_admin_client, api, tenant_scope):
    assert "Generate sound file" not in tenant_admin_client.get_page(LIST).get_text()
    assert "switched off" in tenant_admin_client.post_action(NEW, name="Menu", text=TEXT).get_text()
    assert "switched off" in tenant_admin_client.post_action(f"{LIST}/preview", text=TEXT).html
    assert "switched off" in tenant_admin_client.post_action(f"{LIST}/new", name="Menu", text=TEXT).get_text()
    assert "switched off" in api.post(API, json={"name": "Menu", "text": TEXT}).text
    assert (find_resource_row(tenant_scope, "Menu"), job_queue.list_jobs(tenant_scope, "sound")) == (None, [])


def test_a_sound_is_generated_edited_and_made_again(tenant_admin_client, tenant_scope, voice):
    assert (
        "Waiting to start"
        in tenant_admin_client.submit_form(NEW, name="Menu", text=TEXT, voice="nova").get_text()
    )
    run_pending_jobs()
    assert (heard(tenant_scope), voice.get_requests("audio/speech")[0]["voice"]) == (1, "nova")
    path = f"{LIST}/{find_resource_row(tenant_scope, 'Menu').id}/generate"
    tenant_admin_client.submit_form(path, text=TEXT * 2)
    assert heard(tenant_scope) == 1
    run_pending_jobs()
    tenant_admin_client.submit_form(path, name="Options")
    run_pending_jobs()
    assert (
        heard(tenant_scope, "Options"),
        find_resource_row(tenant_scope, "Options").resource.seconds,
        len(voice.synthesized_texts),
    ) == (2, 2, 2)


def test_what_was_previewed_is_what_is_saved(tenant_admin_client, tenant_scope, voice):
    audio = previewed(tenant_admin_client, text=TEXT)
    voice.seconds_per_character *= 2
    nameless = tenant_admin_client.submit_form(NEW, text=TEXT, audio=audio)
    tenant_admin_client.submit_form(nameless, name="Menu")
    tenant_admin_client.submit_form(NEW, name="Changed", text=TEXT.replace("one", "two"), audio=audio)
    run_pending_jobs()
    assert (
        find_resource_row(tenant_scope, "Menu").resource.audio,
        heard(tenant_scope, "Changed"),
        len(voice.synthesized_texts),
    ) == (audio, 2, 2)
    tenant_admin_client.submit_form(
        f"{LIST}/{find_resource_row(tenant_scope, 'Menu').id}/generate",
        audio=previewed(tenant_admin_client, text=TEXT),
    )
    assert heard(tenant_scope) == 2


@pytest.mark.parametrize("text", ["", "... !", "a" * 5001])
def test_text_that_cannot_be_read_is_refused_at_once(tenant_admin_client, tenant_scope, voice, text):
    assert tenant_admin_client.submit_form(NEW, name="Menu", text=text).get_field_error("text")
    assert tenant_admin_client.post_action(f"{LIST}/preview", text=text).select(".notice")
    assert job_queue.list_jobs(tenant_scope, "sound") == []


def test_long_text_is_split_and_a_retry_reads_only_what_is_missing(
    tenant_admin_client, tenant_scope, voice, monkeypatch
):
    tenant_admin_client.submit_form(NEW, name="Menu", text=LONG)
    with monkeypatch.context() as patch:
        spoil(patch, ProviderError("No credit."), "number 169")
        run_pending_jobs()
    assert "No credit. Retry" in tenant_admin_client.get_page(LIST).get_text()
    tenant_admin_client.post_action(f"{LIST}/{find_resource_row(tenant_scope, 'Menu').id}/retry")
    run_pending_jobs()
    assert (" ".join(voice.synthesized_texts[:-1]), voice.synthesized_texts[-1]) == (
        LONG,
        voice.synthesized_texts[-2],
    )
    assert heard(tenant_scope) == pytest.approx(len(LONG) * 0.02, abs=0.5)


@given(st.text(st.sampled_from("ab. \n!。"), max_size=60), st.integers(1, 80))
def test_pieces_are_short_and_lose_no_word(text, times):
    pieces = tts_job.split_tts_text(text * times)
    assert all(len(each) <= tts_job.MAX_CHUNK_CHARS for each in pieces)
    assert list(filter(str.isalnum, "".join(pieces))) == list(filter(str.isalnum, text * times))


def test_a_misreading_is_an_error_and_not_a_file(api, voice, monkeypatch):
    with monkeypatch.context() as patch:
        spoil(patch, TtsMismatchError("It said other words."))
        api.post(API, json={"name": "Menu", "text": TEXT})
        run_pending_jobs()
    assert api.get(f"{API}/Menu?format=status").json == {"state": "failed", "message": "It said other words."}
    assert api.get(f"{API}/Menu?format=wav").status_code == 404
    api.put(f"{API}/Menu", json={"text": TEXT})
    run_pending_jobs()
    assert api.get(f"{API}/Menu?format=status").json["state"] == "ready"


def test_a_reading_that_is_overtaken_is_not_saved(api, tenant_scope, voice, monkeypatch):
    api.post(API, json={"name": "Menu", "text": TEXT})
    upload, audio = sound_storage.store_sound_audio("acme", generate_tone(440, 1)), tts_job._synthesize_prompt

    def overtaken(*arguments):
        made = audio(*arguments)
        assert api.put(f"{API}/Menu", json={"audio": upload}).status_code == 200
        return made

    monkeypatch.setattr(tts_job, "_synthesize_prompt", overtaken)
    run_pending_jobs()
    assert (
        find_resource_row(tenant_scope, "Menu").resource.audio,
        find_resource_row(tenant_scope, "Menu").resource.text,
    ) == (upload, "")


def test_a_preview_is_its_own_tenants(tenant_admin_client, create_client, voice):
    path = tenant_admin_client.post_action(f"{LIST}/preview", text=TEXT).select("[hx-get]")[0]["hx-get"]
    run_pending_jobs()
    assert tenant_admin_client.client.get(f"{path}?audio=1").mimetype == "audio/wav"
    assert create_client("clerk").get_page(f"{path}?audio=1").status == 403
    assert "is gone" in create_client("stranger").get_page(f"{path}?audio=1".replace("acme", "other")).html


def test_a_tenant_file_gives_a_sound_as_text(tenant_scope, voice, tmp_path):
    file = tmp_path / "acme.yaml"
    file.write_text(f"tenant: acme\nsounds:\n  - {{name: Menu, text: {TEXT}}}\n")
    apply_tenant_file(tenant_scope.session, file)
    run_pending_jobs()
    assert (apply_tenant_file(tenant_scope.session, file).changes, heard(tenant_scope)) == ([], 1)
    file.write_text(
        export_tenant_file(tenant_scope).replace(TEXT, TEXT * 2)
    )  # with the old audio beside the new text
    apply_tenant_file(tenant_scope.session, file)
    run_pending_jobs()
    assert (apply_tenant_file(tenant_scope.session, file).changes, heard(tenant_scope)) == ([], 2)
    file.write_text("tenant: acme\nsounds:\n  - {name: Menu, text: Hello., file: acme.yaml}\n")
    with pytest.raises(InvalidInputError, match="not both"):
        apply_tenant_file(tenant_scope.session, file)


def test_f32_a_pbx_plays_every_download_as_it_is(tenant_admin_client, api, tenant_scope, voice):
    """The double speaks at 24 kHz."""
    api.post(API, json={"name": "Menu", "text": TEXT})
    run_pending_jobs()
    path = f"{LIST}/{find_resource_row(tenant_scope, 'Menu').id}/audio"
    files = {
        each: tenant_admin_client.client.get(f"{path}?format={each}").data
        for each in ("wav", "ulaw", "alaw", "gsm")
    }
    assert struct.unpack("<4sI8sIHHIIHH4sI", files["wav"][:44]) == (
        *(b"RIFF", 16036, b"WAVEfmt ", 16),
        *(1, 1, 8000, 16000, 2, 16),
        *(b"data", 16000),
    )
    assert [len(each) for each in files.values()] == [16044, 8000, 8000, 50 * 33]
    for (format, content), kind in zip(files.items(), ("wav", "ul", "al", "gsm"), strict=True):
        command = [require_program("sox", "sox"), "-t", kind, "-", "-t", "s16", "-"]
        pcm = subprocess.run(command, input=content, capture_output=True, check=True).stdout
        assert measure_tone_seconds(SPEECH_HERTZ, g711.encode(np.frombuffer(pcm, "<i2"))) >= 0.96
        assert api.get(f"{API}/Menu?format={format}").data == content
    assert api.get(f"{API}/Menu?format=mp3").status_code == 400


def test_a_sound_is_previewed_and_saved_in_the_browser(page, tenant_scope, voice):
    page.goto(LIST)
    page.get_by_role("link", name="Generate sound file").click()
    page.get_by_label("Name", exact=True).fill("Menu")
    page.get_by_label("Text", exact=True).fill(TEXT)
    voice.inject_fault("no_credit")
    get_button(page, "Preview").click()
    expect(page.locator("output")).to_contain_text("Waiting to start")
    run_pending_jobs()
    get_button(page, "Retry").click()
    expect(page.locator("output [role=status]")).to_be_visible()
    run_pending_jobs()
    expect(page.locator("output audio")).to_have_js_property("duration", 1)
    get_button(page, "Save").click()
    expect(page.get_by_text("The sound file Menu is saved.")).to_be_visible()
    assert (heard(tenant_scope), voice.synthesized_texts) == (1, [TEXT])

    page.get_by_role("link", name="Menu", exact=True).click()
    page.get_by_label("Text", exact=True).fill(TEXT * 2)
    get_button(page, "Save").click()
    expect(page.locator("tbody")).to_contain_text("Waiting to start")
    run_pending_jobs()
    expect(page.locator("tbody .figures")).to_have_text("0:02")
    with page.expect_download() as download:
        page.get_by_label("Download Menu as gsm").click()
    assert download.value.suggested_filename == "Menu.gsm"
