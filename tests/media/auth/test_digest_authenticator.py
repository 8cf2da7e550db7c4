"""Digest authentication and registration of phones and trunks."""

from hub.cluster import leases
from hub.core.crypto import encrypt_secret
from media.auth import digest_authenticator
from media.registration.registrar import Registrar
from media.runtime.lease_manager import LeaseManager
from tests.support.fake_pbx import PbxDialog
from tests.support.routing_harness import PASSWORD


def drain_rejection_reasons(routing_harness):
    return [(call.tenant, call.reason) for call in routing_harness.node.rejection_log.drain_rejections()]


def test_binding_lasts_until_unregistration_or_a_password_change(routing_harness):
    routing_harness.configure_tenant(desk={"voicemail": {"enabled": False}})
    desk = routing_harness.create_phone("acme-201")
    assert desk.register(99999)["Contact"] == f"<sip:pbx@{desk.address}>;expires=600"
    assert routing_harness.pbx.dial("201").state == "ringing"
    assert desk.register(0).kind == 200
    assert routing_harness.pbx.dial("201").status == 480
    desk.register()
    routing_harness.configure_tenant(
        desk={"voicemail": {"enabled": False}, "password": encrypt_secret("another password")}
    )
    assert routing_harness.pbx.dial("201").status == 480


def test_restarted_node_restores_only_its_own_udp_bindings(
    routing_harness,
):
    routing_harness.configure_tenant()
    routing_harness.register_phones(201)
    [(key, member, lease)] = leases.iter_all_phone_leases()
    [phone] = leases.parse_phone_bindings({member: lease})
    variants = {"tcp": {"transport": "TCP"}, "elsewhere": {"node": phone.node._replace(port=9)}}
    leases.write_leases(
        (key, name, lease._replace(value=phone.model_copy(update=change).model_dump_json()))
        for name, change in variants.items()
    )
    node = routing_harness.node
    lease_manager = LeaseManager("restarted")
    registrar = Registrar(
        node.user_agent, node.sip_transport, node.authenticator, node.rejection_log, lease_manager
    )
    registrar.start()
    registrar.restore_bindings()
    assert lease_manager.get_local_leases(key).keys() == {member}
    assert lease_manager.read_leases([key])[0].keys() == {member, "elsewhere"}


def test_a_phone_may_give_its_bare_number_with_the_tenant_as_its_domain(routing_harness):
    routing_harness.configure_tenant()
    statuses = [
        routing_harness.create_phone("201").register(domain=domain).kind for domain in ("acme", "other")
    ]
    assert statuses == [200, 403]


def test_malformed_contact_or_expires_is_rejected(routing_harness):
    routing_harness.configure_tenant()
    desk = routing_harness.create_phone("acme-201")
    assert [desk.register(Contact="<<").kind, desk.register("soon").kind] == [400, 400]


def test_replayed_credentials_are_challenged(routing_harness):
    routing_harness.configure_tenant()
    [desk] = routing_harness.register_phones(201)
    replay = PbxDialog(("127.0.0.1", 9)).build_request("REGISTER", Authorization=desk.authorization)
    assert "stale=true" in routing_harness.create_phone().send_request(replay)["WWW-Authenticate"]


def test_lockout_spares_users_already_authenticated_from_the_address(routing_harness, monkeypatch):
    monkeypatch.setattr(digest_authenticator, "MAX_FAILURES_PER_ADDRESS", 8)
    routing_harness.configure_tenant()
    [colleague] = routing_harness.register_phones(202)
    guesser = routing_harness.create_phone("acme-201")
    guesser.password = "wrong"
    assert {guesser.register().kind for _ in range(5)} == {403}
    guesser.password = PASSWORD
    assert guesser.register().kind == 403
    assert drain_rejection_reasons(routing_harness)[-2:] == [
        ("acme", "The password of acme-201 is wrong."),
        ("acme", "acme-201 is locked out for 10 minutes after wrong passwords."),
    ]
    assert {routing_harness.create_phone(f"nobody-{number}").register().kind for number in range(3)} == {403}
    assert (routing_harness.create_phone("acme-203").register().kind, colleague.register().kind) == (403, 200)


def test_claiming_to_be_an_extension_is_not_enough_to_dial_out(routing_harness):
    routing_harness.configure_tenant(trunk={"prefixes": ["+"]})
    assert routing_harness.pbx.dial("+442079460000", caller="acme-201").responses[-1].kind == 401
    routing_harness.run(3.1)
    assert (routing_harness.pbx.ringing_call, drain_rejection_reasons(routing_harness)) == (
        None,
        [("acme", "acme-201 was asked for its password, and gave none.")],
    )


def test_digest_trunk_authenticates_from_any_address(routing_harness):
    routing_harness.configure_tenant(
        trunk={"addresses": [], "username": "carrier", "password": encrypt_secret(PASSWORD)}
    )
    caller = routing_harness.create_phone("carrier").dial("700", caller="+15550100123")
    routing_harness.run(3.1)
    assert (routing_harness.read_record(caller).started.trunk, drain_rejection_reasons(routing_harness)) == (
        "pbx",
        [],
    )


def test_tenants_with_the_same_numbers_behind_one_address_are_isolated(routing_harness):
    for tenant in "acme", "bolt":
        trunk = {"username": f"{tenant}-pbx", "password": encrypt_secret(PASSWORD)}
        routing_harness.configure_tenant(tenant, trunk, agent={"greeting": f"{tenant}."})
    desks = {tenant: routing_harness.create_phone(f"{tenant}-201") for tenant in ("acme", "bolt")}
    for tenant, desk in desks.items():
        desk.register()
        pbx = routing_harness.create_phone(f"{tenant}-pbx")
        agent_call, extension_call, voicemail_call = (
            pbx.dial(number, caller="555") for number in ("700", "201", "202")
        )
        routing_harness.run_until(lambda call=agent_call: routing_harness.decode_words(call))
        assert routing_harness.decode_words(agent_call) == f"{tenant}."
        assert [name for name, phone in desks.items() if phone.ringing_call] == [tenant]
        assert {
            routing_harness.read_record(call).started.tenant
            for call in (agent_call, extension_call, voicemail_call)
        } == {tenant}
    assert routing_harness.pbx.dial("700").responses[-1].kind == 401
    assert not routing_harness.node.active_calls.routes


def test_sip_domain_distinguishes_tenants_at_one_address(routing_harness):
    routing_harness.configure_tenant("acme")
    routing_harness.configure_tenant("bolt")
    assert routing_harness.pbx.dial("700").status == 485
    routing_harness.configure_tenant("bolt", {"domain": "hub.example"})
    assert routing_harness.read_record(routing_harness.pbx.dial("700")).started.tenant == "bolt"


def test_invite_with_max_forwards_zero_is_rejected(routing_harness):
    routing_harness.configure_tenant()
    assert routing_harness.pbx.dial("700", Max_Forwards=0).status == 483
