"""A running hub sends webhooks."""

from urllib.request import ProxyHandler, Request, build_opener

from tests.doubles.webhook_receiver import SECRET, WebhookReceiver
from tests.support.waiting import wait_until

TENANT_YAML = """
tenant: hooked
name: Hooked
webhooks:
  - {name: CRM, url: "${URL}", events: [call.ended], signing_secret: "${SECRET}"}
"""


def test_jobs_worker_delivers_webhook(hub):
    with WebhookReceiver() as receiver:
        hub.apply_yaml(TENANT_YAML, URL=receiver.origin, SECRET=SECRET)
        url = f"{hub.url}/api/v1/tenants/hooked/webhook-tests/CRM"
        request = Request(url, b"", {"Authorization": f"Bearer {hub.get_token('hooked')}"})
        build_opener(ProxyHandler({})).open(request, timeout=20).close()
        (event,) = wait_until(lambda: receiver.events, 60)
    assert (event["type"], event["tenant"]) == ("webhook.test", "hooked")
