import pytest

from hub.config.telephony.trunks import Trunk
from hub.core.settings import Address
from media.auth.digest_authenticator import DigestAuthenticator
from media.auth.tenant_identification import build_call_token_header
from media.call.config_index import ConfigIndex
from media.call.rejections import CallRejectedError
from media.inbound.admission import admit_invite
from media.sip.flow import Flow
from media.sip.message import parse_message
from tests.support.fake_pbx import PbxDialog
from tests.support.media_config import build_media_config

PBX = "192.0.2.1"
DID = "+15550100100"
DEMO = build_media_config("demo", [PBX], demo=True)


def admit_call(configs, source, number="700", **headers):
    """Return `(tenant, trunk name)` for an admitted INVITE, or `(status, tenant)` for a rejected one."""
    config_index = ConfigIndex()
    for config in configs:
        config_index.put_snapshot(config)
    try:
        invite = parse_message(PbxDialog((PBX, 5060), number).build_request("INVITE", **headers))
        route = admit_invite(
            config_index,
            DigestAuthenticator(config_index),
            invite,
            Flow(Address(source, 5060), Address("hub", 5060)),
        )
    except CallRejectedError as rejection:
        return rejection.status, rejection.tenant
    return route.config.tenant, route.origin.sip_peer.name if route.origin.sip_peer else ""


@pytest.mark.parametrize(
    ("source", "number", "expected"),
    [
        (PBX, "700", ("acme", "acme-pbx")),
        ("198.51.100.255", DID, ("acme", "acme-pbx")),
        ("2001:db8::5", DID.lstrip("+"), ("acme", "acme-pbx")),
        (PBX, "701", (404, "acme")),
        (PBX, "555", (480, "acme")),
        ("192.0.2.2", "700", (403, "")),
        ("198.51.101.0", "700", (403, "")),
        ("127.0.0.1", "700", (403, "")),
    ],
)
def test_source_address_and_number_select_the_tenant_and_from_is_ignored(source, number, expected):
    config = build_media_config(
        "acme", [PBX, "198.51.100.0/24", "2001:db8::/64"], dids={DID: "desk", "555": ""}
    )
    assert admit_call([config], source, number, From=f"<sip:{DID}@{PBX}>;tag=1") == expected


def test_disabled_agent_is_unavailable():
    assert admit_call([build_media_config("acme", [PBX], enabled=False)], PBX) == (480, "acme")


def test_tenants_that_share_a_pbx_are_distinguished_only_by_number():
    configs = [
        build_media_config("a", [PBX], dids={"111": "desk"}),
        build_media_config("b", ["192.0.2.0/24"], dids={"222": "desk"}),
    ]
    assert admit_call(configs, PBX, "111") == ("a", "a-pbx")
    assert admit_call(configs, PBX, "222") == ("b", "b-pbx")
    assert admit_call(configs, PBX, "700") == (485, "")
    assert admit_call(configs, PBX, "333") == (404, "")
    assert admit_call(configs, "192.0.2.2", "700") == ("b", "b-pbx")
    assert admit_call(configs, "192.0.2.2", "111") == (404, "b")


def test_other_tenant_agent_cannot_intercept_or_block_a_did():
    configs = [build_media_config("a", [PBX], dids={DID: "desk"}), build_media_config("b", [PBX], number=DID)]
    assert admit_call(configs, PBX, DID) == ("a", "a-pbx")


def test_digest_trunk_is_challenged_at_an_address_that_another_tenant_lists():
    digest_config = build_media_config("a", number="701", dids={DID: "desk"})
    digest_config.trunks[:] = [Trunk(name="pbx", username="a", password="a long password")]
    assert admit_call([digest_config, build_media_config("b", [PBX])], PBX, "701") == (401, "")
    assert admit_call([digest_config, build_media_config("b", [PBX], number=DID)], PBX, DID) == (401, "")
    assert admit_call([digest_config, build_media_config("b", [PBX], number="701")], PBX, "701") == (
        "b",
        "b-pbx",
    )
    assert admit_call([digest_config, build_media_config("b", [PBX])], PBX, "999") == (404, "b")


def test_newer_snapshot_removes_old_addresses_and_numbers():
    configs = [build_media_config("acme", [PBX]), build_media_config("acme", ["192.0.2.2"], number="701")]
    assert admit_call(configs, PBX, "701") == (403, "")
    assert admit_call(configs, "192.0.2.2", "700") == (404, "acme")


def test_the_demo_answers_only_direct_loopback_calls_that_no_trunk_claims():
    assert admit_call([DEMO], "127.0.0.1") == admit_call([DEMO], "::1") == ("demo", "")
    assert admit_call([DEMO], PBX) == (403, "demo")
    assert admit_call([DEMO], "127.0.0.1", Record_Route="<sip:127.0.0.1;lr>") == (403, "")
    assert admit_call([DEMO], "127.0.0.1", Via="SIP/2.0/UDP 127.0.0.1, SIP/2.0/UDP 192.0.2.7") == (403, "")
    assert admit_call([DEMO, build_media_config("acme", number="701")], "127.0.0.1") == (404, "acme")


def test_call_token_selects_the_tenant_regardless_of_source_address(set_env):
    configs = [DEMO, build_media_config("acme")]
    token_header = build_call_token_header("demo")
    assert admit_call(configs, "127.0.0.1", **token_header) == ("demo", "")
    assert admit_call(configs, "127.0.0.1", **build_call_token_header("nobody")) == (404, "")
    set_env(AIHUB_SECRET_KEY="another key" * 4)
    assert admit_call(configs, "127.0.0.1", **token_header) == (403, "")


@pytest.mark.parametrize("number", ["00442079460958", "02079460958", "+44-(0)20-7946-0958"])
def test_did_matches_any_dialling_format_and_an_exact_match_wins(number):
    british_config = build_media_config("a", [PBX], dids={"+442079460958": "desk"}).model_copy(
        update={"country": "GB"}
    )
    assert admit_call([british_config, build_media_config("b", [PBX])], PBX, number) == ("a", "a-pbx")
    assert admit_call([british_config, build_media_config("b", [PBX], number=number)], PBX, number) == (
        "a",
        "a-pbx",
    )
    exact_config = build_media_config("b", [PBX], dids={"02079460958": "desk"})
    assert admit_call([british_config, exact_config], PBX, "02079460958") == ("b", "b-pbx")
