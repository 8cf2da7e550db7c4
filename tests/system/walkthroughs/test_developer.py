"""A developer tests a transcript receiver, then monitors a queue call.

The call goes through hold, transfer and a restart of the receiver, which is the example from the guide.
"""

import ast
import re
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

from hub.db import engine
from hub.db.tables import Role
from hub.db.tenant_scope import TenantScope
from hub.services.accounts import users
from hub.services.audit.log import OPERATOR_ACTOR
from tests.doubles.batch_stt_base import recognize_words
from tests.doubles.deepgram import DeepgramServer
from tests.doubles.openai import generate_silence
from tests.doubles.stt_base import encode_words
from tests.support.browser import get_button, launch_chromium, open_signed_in_page
from tests.support.lookups import find_user_row
from tests.support.ports import allocate_port
from tests.support.waiting import wait_until
from tests.support.web_client import PASSWORD
from tests.system.sip.extension_helpers import CALLER_NUMBER, ExtensionTenant
from tests.system.walkthroughs.page_assertions import assert_page_accessible

GUIDE_PATH = Path(__file__).parents[3] / "docs/guides/live-transcription.md"
METADATA = '{"caller": "%CALLER_ID%", "queue": "%CHANNEL_NAME%", "desk": "%CALLEE_ID%"}'


class ExampleReceiver:
    def __init__(self, directory):
        self._port = allocate_port()
        self._output = directory / "stdout.log"
        self._process = None
        self._code = re.search(r"```python\n(.*?)```", GUIDE_PATH.read_text(), re.DOTALL)[1]
        self.url = f"ws://127.0.0.1:{self._port}/calls"

    def start(self, secret):
        """Restart the receiver with the signing `secret`, discarding its previous output."""
        self.kill()
        with self._output.open("w") as output:
            variables = {"SECRET": secret, "PORT": str(self._port)}
            self._process = subprocess.Popen([sys.executable, "-c", self._code], env=variables, stdout=output)
        wait_until(self._is_listening)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    @property
    def sentences(self):
        """The (speaker, text, metadata) of each sentence that the receiver printed."""
        lines = re.findall(r"(\w+): (.*) (\{.*\})\n", self._output.read_text())
        return [(speaker, text, ast.literal_eval(metadata)) for speaker, text, metadata in lines]

    def find_speakers(self, word):
        """Return the (speaker, extension) of each sentence that contains `word`."""
        return {
            (speaker, metadata["desk"]) for speaker, text, metadata in self.sentences if word in text.lower()
        }

    def _is_listening(self):
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", self._port)):
            return True


@pytest.fixture
def receiver(tmp_path):
    receiver = ExampleReceiver(tmp_path)
    yield receiver
    receiver.kill()


@pytest.fixture
def tenant(hub, set_env, start_baresip):
    with DeepgramServer() as deepgram:
        provider = {"name": "Deepgram", "vendor": "deepgram", "scopes": ["realtime_stt"], "url": deepgram.url}
        tenant = ExtensionTenant(
            hub,
            start_baresip,
            did={"queue": "Support"},
            providers=[provider | {"credentials": {"api_key": deepgram.key}}],
            queues=[{"name": "Support", "members": ["201"]}],
        )
        set_env(**hub.data_variables)
        with engine.open_session() as session:
            account = users.UserAccount(name="Developer", username="developer", role=Role.TENANT_ADMIN)
            users.create_user(
                session, OPERATOR_ACTOR, account, TenantScope.from_slug(session, tenant.slug).tenant
            )
            users.change_password(session, find_user_row(session, "developer"), PASSWORD)
        yield tenant
    assert deepgram.validation_errors == []


@pytest.mark.timeout(300)
def test_developer_tests_receiver_and_monitors_queue_call(tenant, receiver):
    with (
        launch_chromium() as browser,
        open_signed_in_page(browser, tenant.hub.url, "developer", PASSWORD) as page,
    ):
        open_menu_item(page, "Live Calls")
        assert_page_accessible(page, "developer-live-calls-empty")
        page.get_by_role("link", name="Set up live transcription").click()
        secret = send_test_call(page, receiver)
        enable_on_queue(page)
        monitor_call(page, tenant, receiver, secret)


def open_menu_item(page, name):
    page.locator("#menu").get_by_role("link", name=name, exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def send_test_call(page, receiver):
    expect(page.get_by_text("No live transcriptions yet")).to_be_visible()
    assert_page_accessible(page, "developer-list-empty")
    page.get_by_role("link", name="Add Live Transcription Config").click()
    expect(page.get_by_label("Provider URL")).to_be_visible()
    page.get_by_label("Request name").fill("Assist")
    page.get_by_label("URL", exact=True).fill(receiver.url)
    page.get_by_label("Metadata").fill(METADATA)
    page.get_by_text("What the placeholders become").click()
    get_button(page, "Send a test call").click()
    expect(page.get_by_text("The receiver cannot be reached")).to_be_visible()

    receiver.start(secret="a guess")
    get_button(page, "Send a test call").click()
    expect(page.get_by_text("refused the WebSocket with HTTP 403")).to_be_visible()
    assert_page_accessible(page, "developer-test-refused")

    get_button(page, "Reveal the tenant's signing secret").click()
    secret = page.locator("output .copyable").inner_text()
    receiver.start(secret)
    get_button(page, "Send a test call").click()
    expect(page.get_by_text("The receiver took all")).to_be_visible()
    metadata = {"caller": "+15550100123", "queue": "Support", "desk": "201"}
    wait_until(lambda: ("caller", "This is a test call.", metadata) in receiver.sentences)
    page.get_by_text("What was sent").click()
    assert_page_accessible(page, "developer-test-accepted")

    get_button(page, "Save").click()
    expect(page.locator(".status-cell .badge")).to_have_text("Working")
    assert_page_accessible(page, "developer-list")
    return secret


def enable_on_queue(page):
    page.locator("#main").get_by_role("link", name="queue", exact=True).click()
    page.get_by_role("link", name="Support", exact=True).click()
    page.get_by_label("Live transcription", exact=True).select_option("Assist")
    assert_page_accessible(page, "developer-queue")
    get_button(page, "Save").click()
    expect(page.locator(".notice-success")).to_be_visible()
    open_menu_item(page, "Live Calls")


def repeat_word(phone, word, until):
    """Play `word` repeatedly until the condition `until` holds, since audio may be dropped under load."""
    phone.play_audio((encode_words(word) + generate_silence(1)) * 45)
    wait_until(until)
    phone.play_audio(b"")


def monitor_call(page, tenant, receiver, secret):
    phone_201, phone_202 = (
        tenant.register_phone(number, audio=generate_silence(1)) for number in ("201", "202")
    )
    caller = tenant.start_caller(generate_silence(1))
    caller.dial(tenant.did)
    phone_201.answer()
    repeat_word(caller, "one", until=lambda: receiver.find_speakers("one"))
    repeat_word(phone_201, "two", until=lambda: receiver.find_speakers("two"))
    assert (receiver.find_speakers("one"), receiver.find_speakers("two")) == (
        {("caller", "201")},
        {("callee", "201")},
    )
    expect(page.locator(".transcript")).to_contain_text(re.compile("two", re.IGNORECASE))
    assert_page_accessible(page, "developer-live-calls")
    page.get_by_role("link", name=CALLER_NUMBER).click()

    phone_201.send_command("hold")
    expect(page.locator("#live-state .badge")).to_have_text("On hold")
    caller.play_audio(encode_words("three") * 5)
    audio_offset = len(caller.received_audio)
    assert_page_accessible(page, "developer-on-hold")
    wait_until(lambda: len(caller.received_audio) > audio_offset + 3 * 8000)
    caller.play_audio(b"")
    phone_201.send_command("resume")
    expect(page.locator("#live-state .badge")).to_have_count(0)

    phone_201.send_command("transfer", "202")
    phone_202.answer()
    expect(page.locator("#live-state h2")).to_contain_text("Desk 202")
    repeat_word(phone_202, "four", until=lambda: receiver.find_speakers("four"))
    assert (receiver.find_speakers("three"), receiver.find_speakers("four")) == (set(), {("callee", "202")})

    receiver.kill()
    expect(page.locator("#live-state .notice")).to_contain_text("The receiver")
    repeat_word(
        caller, "five", until=lambda: re.search('"text": ?"five', tenant.read_spooled_events(), re.IGNORECASE)
    )
    assert_page_accessible(page, "developer-receiver-offline")
    receiver.start(secret)
    assert wait_until(lambda: receiver.find_speakers("five")) == {("caller", "202")}
    expect(page.locator("#live-state .notice")).to_have_count(0)

    caller.hang_up()
    expect(page.get_by_role("link", name="Open it in the CDR")).to_be_visible()
    assert_page_accessible(page, "developer-ended")
    page.get_by_role("link", name="Open it in the CDR").click()
    expect(page.get_by_role("group", name="Download the transcript")).to_be_visible()
    page.wait_for_load_state()
    transcript_words = re.findall(r"\w+", " ".join(page.locator(".transcript p").all_inner_texts()).lower())
    assert list(dict.fromkeys(transcript_words)) == ["one", "two", "four", "five"]
    recording = page.request.get(page.locator("audio").get_attribute("src")).body()
    assert "three" in [word.text for word in recognize_words(recording.partition(b"data")[2][4::2])]
    assert_page_accessible(page, "developer-cdr")
    page.get_by_role("link", name="Route").click()
    expect(page.locator(".route")).to_contain_text(
        re.compile("put the call on hold.*receiver is back", re.DOTALL)
    )
    assert_page_accessible(page, "developer-route")
