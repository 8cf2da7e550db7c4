from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sipmessage import Message

from hub.config.telephony.trunks import Trunk
from media.passive.siprec_roles import SiprecRoleResolver
from media.sip.exceptions import MetadataParseError, SdpNegotiationError
from media.sip.siprec_metadata import MAX_METADATA_ENTRIES, SiprecMetadata
from media.sip.siprec_sdp import SiprecSdpNegotiator
from tests.support.fake_pbx import PbxDialog
from tests.support.fake_sbc import (
    build_disassociation,
    build_metadata,
    build_participant,
    build_siprec_offer,
    build_stream_association,
)
from tests.support.media_config import build_media_config

deterministic = settings(derandomize=True, deadline=None, max_examples=150)
DEFAULT_METADATA = build_metadata(build_participant("100", 1), build_participant("201", 2)).encode()
NUMBERS, LABELS = st.sampled_from(["100", "201", "202", "700", "anonymous", ""]), st.integers(1, 3)
CHANGES = (
    st.builds(build_participant, NUMBERS, LABELS)
    | st.builds(build_stream_association, NUMBERS, st.none() | LABELS)
    | st.builds(build_disassociation, NUMBERS)
)


def test_the_draft_format_and_vendor_extensions_are_parsed():
    xml = b"""<recording><dataMode>complete</dataMode>
      <participant id="a"><aor>sip:%2B1555@h</aor><send>x</send>
        <extensiondata><v:callingParty>true</v:callingParty>
          <v:header label="Privacy"><value>id</value></v:header></extensiondata></participant>
      <stream id="x"><label>7</label></stream></recording>"""
    [sender] = SiprecMetadata().apply_update(xml).get_senders("7")
    assert (sender.users, sender.is_calling_party, sender.is_private) == (("+1555",), True, True)


@pytest.mark.parametrize(
    ("xml", "reason"),
    [
        ('<!DOCTYPE r [<!ENTITY e "201">]><recording>&e;</recording>', "DOCTYPE"),
        ('<?xml version="1.0" encoding="nonsense"?><recording/>', "not XML"),
        ("<html/>", "no recording"),
        (build_metadata(*(build_participant(n, 1) for n in range(MAX_METADATA_ENTRIES + 1))), "more than"),
    ],
    ids=range(4),
)
def test_invalid_metadata_is_rejected_with_a_reason(xml, reason):
    with pytest.raises(MetadataParseError, match=reason):
        SiprecMetadata().apply_update(xml.encode())


@deterministic
@given(st.integers(0, len(DEFAULT_METADATA)), st.integers(0, 40), st.binary(max_size=20))
def test_a_mutated_update_never_modifies_the_previous_metadata(offset, deleted_count, inserted):
    before = SiprecMetadata().apply_update(DEFAULT_METADATA)
    with suppress(MetadataParseError):
        before.apply_update(
            DEFAULT_METADATA[:offset].replace(b"complete", b"partial")
            + inserted
            + DEFAULT_METADATA[offset + deleted_count :]
        )
    assert before == SiprecMetadata().apply_update(DEFAULT_METADATA)


@deterministic
@given(
    st.lists(st.tuples(st.lists(CHANGES, max_size=4), st.sampled_from(["partial", "complete"]))),
    st.booleans(),
)
def test_any_sequence_of_updates_resolves_both_parties_and_every_stream(updates, swap):
    invite = Message.parse(PbxDialog(("127.0.0.1", 5060), "srs").build_request("INVITE"))
    resolver = SiprecRoleResolver(
        build_media_config(extensions=[{"number": "201"}]), Trunk(name="sbc", swap_speakers=swap), invite
    )
    metadata = SiprecMetadata()
    for parts, mode in updates:
        metadata = metadata.apply_update(build_metadata(*parts, mode=mode).encode())
        participants = resolver.resolve_participants(metadata)
        assert all((participants.caller, participants.callee))
        assert resolver.resolve_stream_sides(metadata, {0: "1", 1: "2"}).keys() == {0, 1}


@deterministic
@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 4000]),
            LABELS,
            st.sampled_from(
                ["a=sendrecv", "a=inactive", "a=recvonly", "m=video 9 RTP/AVP 96", "m=audio 9 RTP/AVP 18"]
            ),
        ),
        max_size=9,
    )
)
def test_an_answer_has_a_line_for_each_stream_and_never_offers_to_send(streams):
    negotiator, sdp = SiprecSdpNegotiator(), build_siprec_offer(*streams)
    with suppress(SdpNegotiationError):
        negotiator.receive_description(sdp.encode())
        answer = negotiator.create_answer().decode()
        assert (answer.count("\nm="), "a=send" in answer) == (sdp.count("\nm="), False)
