"""The clients of stream tests: an Asterisk dialplan and Twilio's webhook requests."""

from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener
from xml.etree.ElementTree import fromstring

from twilio.request_validator import RequestValidator

from tests.doubles.stream_peers import AudioSocketPeer


def get_audiosocket_port(hub):
    return int(hub.variables["AIHUB_AUDIOSOCKET_BIND"].rpartition(":")[2])


class FakeDialplan(AudioSocketPeer):
    """Creates a call context through the API and connects its AudioSocket stream, as Asterisk does."""

    def __init__(self, tenant, callee, **call_fields):
        self._hub = tenant.hub
        self._tenant = tenant.slug
        self.id, self.stream = self.send_request("", callee=callee, **call_fields).split(",")
        super().__init__(get_audiosocket_port(tenant.hub), self.stream)

    def send_request(self, path, **form):
        url = f"{self._hub.url}/api/v1/tenants/{self._tenant}/call-contexts{path}?format=text"
        headers = {"Authorization": f"Bearer {self._hub.get_token(self._tenant)}"}
        request = Request(url, urlencode(form).encode() or None, headers)
        with build_opener(ProxyHandler({})).open(request, timeout=20) as response:
            return response.read().decode()

    def report_event(self, **form):
        self.send_request(f"/{self.id}", **form)

    @property
    def outcome(self):
        return self.send_request(f"/{self.id}/outcome")


TWILIO_AUTH_TOKEN = "0123456789abcdef0123456789abcdef"


def post_twilio_webhook(tenant, url=None):
    """Post a signed voice webhook and return the first TwiML verb of the response."""
    url = url or f"{tenant.hub.url}/api/v1/tenants/{tenant.slug}/twilio"
    form = {"CallSid": "CA1", "From": "+15550100123", "To": tenant.number, "CallerCity": "São Paulo"}
    headers = {"X-Twilio-Signature": RequestValidator(TWILIO_AUTH_TOKEN).compute_signature(url, form)}
    with build_opener(ProxyHandler({})).open(
        Request(url, urlencode(form).encode(), headers), timeout=20
    ) as response:
        return fromstring(response.read())[0]
