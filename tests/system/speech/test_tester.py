"""The tester and saved checks, on a running hub."""

import json
import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from hub.audio import wav
from hub.cluster import config_snapshots, test_calls
from hub.schema.model_configs import TtsConfig
from tests.doubles.openai import OpenAIServer, ScriptedReply, generate_silence
from tests.support.browser import get_button, get_tab, launch_chromium, open_signed_in_page, type_and_submit

TENANT_YAML = """
tenant: ${ENGINE}-checks
name: Checks
providers:
  - name: vendor
    vendor: openai
    scopes: [sts, stt, text, tts]
    url: ${URL}
    credentials: {api_key: "${KEY}"}
agents:
  - slug: billing
    name: Billing
    greeting: AI billing here.
    realtime: {provider: vendor}
  - slug: desk
    name: Desk
    greeting: AI here.
    prompt: The caller is %CALLER_ID%.
    voice_instructions: Speak slowly.
    transfers: [{name: to_sales, number: "201"}]
    agent_transfers: [{name: to_billing, agent: billing}]
    checks:
      - {name: Sales, caller: "555", messages: [Hello, I want to buy], says: [GOOD day], transfers_to: "201"}
      - {name: Billing, messages: [My invoice], calls: [to_billing], transfers_to: billing, says: [billing]}
      - {name: Wrong, messages: [Bye, Wait], says: [good], calls: [to_sales], transfers_to: "201"}
"""
ENGINE_YAML = {
    "realtime": "    realtime: {provider: vendor}",
    "cascade": "    cascade: {stt: {provider: vendor}, llm: {provider: vendor}, tts: {provider: vendor}}",
}


@contextmanager
def open_admin_page(hub, *chromium_arguments):
    password = re.search(r"\S{5}-\S+", hub.run_command("password", "admin").stdout)[0]
    with (
        launch_chromium(*chromium_arguments) as browser,
        open_signed_in_page(browser, hub.url, "admin", password) as page,
    ):
        page.wait_for_url(re.compile("/account"))
        page.locator("[type=password]").first.focus()
        type_and_submit(page, *["a long new password"] * page.locator("[type=password]").count())
        page.wait_for_url(f"{hub.url}/system/")
        yield page


@pytest.mark.timeout(240)
def test_builtin_models_transcribe_browser_microphone(demo_hub, models, tmp_path):
    question = b"".join(
        models.synthesize(TtsConfig(provider="builtin", voice="john"), "Where can I park my car?")
    )
    (tmp_path / "microphone.wav").write_bytes(
        wav.build_pcm_wav(generate_silence(5) + question + generate_silence(9))
    )
    microphone_flags = (
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={tmp_path / 'microphone.wav'}",
    )
    with open_admin_page(demo_hub, *microphone_flags) as page:
        page.goto("/t/demo/agents/new")
        get_tab(page, "Speech").click()
        get_button(page, "Hear john").click()
        page.wait_for_function("() => document.querySelector('.sample audio')?.duration > 1")

        get_button(page, "Test").click()
        get_button(page, "Call").click()
        log = page.get_by_role("log")
        expect(log).to_contain_text("Customers park for free", timeout=90_000)
        expect(log).to_contain_text(
            re.compile(r"search_knowledge.*replied in [\d.]+ s \(.*recognition", re.S)
        )
        get_button(page, "End the test").click()
        get_button(page, "Keep as a check").click()
        page.get_by_label("The agent must say").fill("park for free")
        get_button(page, "Run all checks").click()
        expect(page.get_by_text("Passed.")).to_be_visible()


def test_demo_checks_pass(demo_hub):
    assert demo_hub.run_command("check", "reception").stdout.endswith("3 of 3 passed.\n")
    assert "no published agent named nobody" in demo_hub.run_command("check", "nobody", check=False).stderr


@pytest.mark.parametrize("engine", ENGINE_YAML)
def test_checks_pass_and_fail_on_each_engine(hub, engine):
    with OpenAIServer() as openai:
        hub.apply_yaml(TENANT_YAML + ENGINE_YAML[engine], ENGINE=engine, URL=openai.url, KEY=openai.key)
        openai.queue_replies("Good day!", ScriptedReply("One moment.", tools={"to_sales": {}}))
        openai.queue_replies(
            ScriptedReply(tools={"to_billing": {}}), ScriptedReply("Goodbye.", tools={"end_call": {}})
        )
        result = hub.run_command("check", "--tenant", f"{engine}-checks", "--json", check=False)
    assert [json.loads(line)["failures"] for line in result.stdout.splitlines()] == [
        [],
        [],
        [
            'The call ended before the caller could say "Wait"',
            'The agent did not say "good".',
            "The agent did not call to_sales.",
            "The agent did not transfer to 201.",
        ],
    ]
    assert (result.returncode, openai.validation_errors) == (1, [])
    provider_request = (
        openai.sessions[0].settings if engine == "realtime" else openai.get_requests("chat/completions")[0]
    )
    assert "The caller is 555." in str(provider_request)
    assert "Speak slowly" not in str(provider_request)

    offline_result = hub.run_command("check", "--tenant", f"{engine}-checks", check=False)
    assert "Could not connect" in offline_result.stdout
    assert offline_result.stdout.endswith("0 of 3 passed.\n")


def get_close_reason(socket):
    with pytest.raises(ConnectionClosed) as closed:
        socket.recv(20)
    return closed.value.rcvd.reason


def test_token_is_single_use_and_tenant_is_limited_to_four_test_calls(hub, set_env):
    hub.apply_yaml(
        TENANT_YAML + ENGINE_YAML["cascade"], ENGINE="tickets", URL="http://127.0.0.1:1", KEY="unused"
    )
    set_env(AIHUB_DATA_DIR=hub.data_dir)
    snapshot = next(
        candidate
        for candidate in config_snapshots.fetch_newer_snapshots({})
        if candidate.tenant == "tickets-checks"
    )
    call_request = test_calls.TestCallRequest(plan=snapshot, slug="desk", caller="", spoken=False)
    paths = [test_calls.create_test_call(call_request) for _ in range(6)]

    def open_test_call(path):
        return connect(f"ws://{hub.variables['AIHUB_STREAM_BIND']}{path}", proxy=None)

    with (
        open_test_call(paths[0]) as first,
        open_test_call(paths[1]) as second,
        open_test_call(paths[2]) as third,
        open_test_call(paths[3]) as fourth,
    ):
        assert {json.loads(stream.recv(20))["type"] for stream in (first, second, third, fourth)} == {
            "started"
        }
        for path, reason in ((paths[0], "used or too old"), ("/test/made-up", "used"), (paths[4], "4 tests")):
            with open_test_call(path) as rejected:
                assert reason in get_close_reason(rejected)
        first.send("not JSON")
        assert json.loads(list(first)[-1])["type"] == "ended"
        with open_test_call(paths[5]) as replacement:
            assert json.loads(replacement.recv(20))["type"] == "started"
