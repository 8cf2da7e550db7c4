"""A tenant created for a single test, with access to its spool files, CDRs and recordings."""

import itertools
import json
from contextlib import suppress

from hub.cdr.events import EVENTS_FILE, VOICEMAIL_FILE
from tests.support.waiting import wait_until

_tenant_counter = itertools.count(100)


def build_openai_provider(openai):
    return {
        "name": "openai",
        "vendor": "openai",
        "scopes": ["sts", "stt", "text", "tts"],
        "url": openai.url,
        "credentials": {"api_key": openai.key},
    }


def get_call_route(call):
    return [(leg["kind"], leg["key"], leg["answered"]) for leg in call["legs"]]


def get_call_outcome(call):
    return call["outcome"], call["outcome_detail"], call["disconnected_by"]


class SystemTenant:
    def __init__(self, hub, **document):
        self.hub = hub
        self.slug = f"tenant{next(_tenant_counter)}"
        self._document = {"tenant": self.slug, "name": "Shop", "ai_disclosure": False}
        self.apply_config(**document)

    def apply_config(self, **changes):
        self._document |= changes
        self.hub.apply_yaml(json.dumps(self._document))

    def get_table_row(self, page, name):
        """Return the HTML of the row for `name` on the list page `page`."""
        rows = self.hub.get_page(f"/t/{self.slug}/{page}").split("<tr")
        return next(row for row in rows if f">{name}<" in row)

    def read_spooled_events(self):
        return self._read_spool_file(EVENTS_FILE).decode(errors="replace")

    def get_spooled_voicemail_seconds(self):
        return len(self._read_spool_file(VOICEMAIL_FILE)) / 8000

    def _read_spool_file(self, name):
        """Return the concatenated contents of the spool file `name` of this tenant's active calls."""
        content = b""
        for call_directory in self.hub.data_dir.glob("spool/*/*"):
            with suppress(FileNotFoundError):  # Not created yet, or already ingested.
                if f'"{self.slug}"'.encode() in (call_directory / EVENTS_FILE).read_bytes():
                    content += (call_directory / name).read_bytes()
        return content

    def wait_for_call_to(self, number):
        """Wait until a call to `number` is ingested, and return its details from the API."""
        calls = wait_until(
            lambda: [call for call in self.hub.list_calls(self.slug) if call["callee"] == number]
        )
        return self.hub.get_json(self.slug, f"calls/{calls[0]['id']}")

    def download(self, path):
        token = self.hub.get_token(self.slug)
        return self.hub.get(f"/api/v1/tenants/{self.slug}/{path}", Authorization=f"Bearer {token}")

    def download_audio(self, path):
        return self.download(path).partition(b"data")[2][4:]

    def download_recording(self, call):
        """Return the recording's two mu-law channels: audio from the caller, and audio to the caller."""
        samples = self.download_audio(f"calls/{call['id']}/recording")
        return samples[::2], samples[1::2]
