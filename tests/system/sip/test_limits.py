"""A tenant's call and spending limits, enforced across two media nodes."""

import csv
from io import StringIO

from hub.config.snapshot import ConfigSnapshot
from tests.support.waiting import wait_until
from tests.system.sip.extension_helpers import CALLER_NUMBER
from tests.system.sip.tenant import build_openai_provider

AGENT = {"slug": "desk", "name": "Desk", "greeting": "Hello.", "realtime": {"provider": "openai"}}


def test_limits_hold_across_nodes_and_the_csv_matches_the_calls(
    create_extension_tenant, start_baresip, openai
):
    tenant = create_extension_tenant(
        did={"agent": "desk"},
        providers=[build_openai_provider(openai)],
        agents=[AGENT],
        limits={"concurrent_calls": 1, "monthly_spending": "0,01"},
        prices=[{"vendor": "openai", "unit": "minute", "price": 1}],
    )
    hub, slug = tenant.hub, tenant.slug
    first_caller, second_caller = (start_baresip(hub.sip_port + node, CALLER_NUMBER) for node in (0, 1))

    def wait_for_outcome_detail(call_count):
        wait_until(lambda: len(hub.list_calls(slug)) == call_count)
        return hub.list_calls(slug)[0]["outcome_detail"]

    first_caller.dial(tenant.did)
    second_caller.start_call(tenant.did)
    second_caller.wait_for_call_end()
    assert wait_for_outcome_detail(1) == "call_limit"
    wait_until(lambda: '"milliseconds"' in tenant.read_spooled_events(), 60)
    first_caller.hang_up()
    wait_for_outcome_detail(2)

    snapshot_path = hub.data_dir / f"plans/1/{slug}.json"
    wait_until(lambda: ConfigSnapshot.model_validate_json(snapshot_path.read_text()).stopped_until)
    second_caller.start_call(tenant.did)
    second_caller.wait_for_call_end()
    assert wait_for_outcome_detail(3) == "spending_limit"
    tenant.apply_config(limits={"monthly_spending": 1000})
    second_caller.dial(tenant.did)

    answered_seconds = {
        call["id"]: call["seconds"] for call in hub.list_calls(slug) if call["outcome"] == "answered"
    }
    rows = list(csv.DictReader(StringIO(tenant.download("usage.csv").decode("utf-8-sig"))))
    assert {
        row["call_id"]: float(row["seconds"]) for row in rows if row["feature"] == "call"
    } == answered_seconds
    assert sum(float(row["seconds"]) for row in rows if row["provider"] == "openai") >= 1
