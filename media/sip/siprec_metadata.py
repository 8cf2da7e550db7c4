"""SIPREC metadata: a recorded call's participants and their streams (RFC 7865 and its drafts)."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple, NoReturn
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from media.sip.exceptions import MetadataParseError

MAX_METADATA_ENTRIES = 100  # Applies to participants and to streams separately.
_USER = re.compile(r"(?:sips?|tel):([^@>]*)|^([^@:<]+)", re.IGNORECASE)
_WITHHELD = re.compile(r"anonymous|;\s*privacy\s*=\s*\"?(full|uri|id)", re.IGNORECASE)


class SiprecParticipant(NamedTuple):
    id: str
    users: tuple[str, ...] = ()  # The user part of each of its addresses of record.
    is_private: bool = False
    is_calling_party: bool = False  # A vendor extension: RFC 7865 defines no roles.
    sent_stream_ids: frozenset[str] = frozenset()
    has_left: bool = False


@dataclass(frozen=True)
class SiprecMetadata:
    participants: dict[str, SiprecParticipant] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)  # SDP label by stream ID.

    @property
    def active_participants(self) -> list[SiprecParticipant]:
        return [participant for participant in self.participants.values() if not participant.has_left]

    def get_senders(self, label: str) -> list[SiprecParticipant]:
        """Return the active participants that send on the stream with the SDP label `label`."""
        return [
            participant
            for participant in self.active_participants
            if label in map(self.labels.get, participant.sent_stream_ids)
        ]

    def apply_update(self, document: bytes) -> SiprecMetadata:
        """Return the metadata after the complete or partial XML `document`, leaving this object unchanged.

        Raise MetadataParseError if `document` is invalid.
        """
        root = _parse_xml(document)
        is_partial = (root.findtext("datamode") or "").strip().lower() == "partial"
        if is_partial:
            metadata = replace(self, participants={**self.participants}, labels={**self.labels})
        else:
            metadata = SiprecMetadata()
        for stream in root.iter("stream"):
            if label := (stream.findtext("label") or "").strip():
                metadata.labels[_get_id(stream, "stream")] = label
        for element in root.iter("participant"):
            metadata._read_participant(element)
        for element in root.iter("participantsessionassoc"):
            metadata._update_participant(element, has_left=_is_disassociated(element))
        streams_by_participant: dict[str, frozenset[str]] = {}  # A participant may have several associations.
        for element in root.iter("participantstreamassoc"):
            participant_id = _get_id(element, "participant")
            stream_ids = streams_by_participant.get(participant_id, frozenset())
            if not _is_disassociated(element):
                stream_ids |= _get_sent_stream_ids(element)
            streams_by_participant[participant_id] = stream_ids
            metadata._update_participant(element, sent_stream_ids=stream_ids)
        if max(len(metadata.participants), len(metadata.labels)) > MAX_METADATA_ENTRIES:
            raise MetadataParseError(
                f"The SIPREC metadata has more than {MAX_METADATA_ENTRIES} participants or streams."
            )
        return metadata

    def _read_participant(self, element: Element) -> None:
        participant_id = _get_id(element, "participant") or f"#{len(self.participants)}"
        previous = self.participants.get(participant_id, SiprecParticipant(participant_id))
        addresses = [name_id.get("aor", "") for name_id in element.iter("nameid")]
        addresses += [aor.text or "" for aor in element.iter("aor")]
        matches = (_USER.search(address.strip()) for address in addresses)
        users = tuple(unquote(match[1] or match[2] or "") for match in matches if match)
        is_private = any(map(_WITHHELD.search, addresses)) or _requests_privacy(element)
        is_calling_party = (element.findtext(".//callingparty") or "").strip().lower() == "true"
        has_streams = any(child.tag in ("send", "recv") for child in element)  # The drafts' format.
        self.participants[participant_id] = previous._replace(
            users=users or previous.users,
            is_private=previous.is_private or is_private,
            is_calling_party=previous.is_calling_party or is_calling_party,
            sent_stream_ids=_get_sent_stream_ids(element) if has_streams else previous.sent_stream_ids,
            has_left=_is_disassociated(element),
        )

    def _update_participant(
        self, element: Element, *, has_left: bool | None = None, sent_stream_ids: frozenset[str] | None = None
    ) -> None:
        if previous := self.participants.get(_get_id(element, "participant")):
            self.participants[previous.id] = previous._replace(
                has_left=previous.has_left if has_left is None else has_left,
                sent_stream_ids=previous.sent_stream_ids if sent_stream_ids is None else sent_stream_ids,
            )


def _parse_xml(document: bytes) -> Element:
    """Parse `document` into a tree whose names are lower case and unprefixed, since vendors differ in both.

    A DOCTYPE is rejected, which rules out entity expansion attacks.
    """

    def normalize_name(name: str) -> str:
        return name.rpartition(":")[2].lower()

    def start_element(name: str, attributes: dict[str, str]) -> None:
        tree.start(normalize_name(name), {normalize_name(key): value for key, value in attributes.items()})

    def reject_doctype(*_: object) -> NoReturn:
        raise MetadataParseError("The SIPREC metadata has a DOCTYPE, which the hub does not read.")

    tree = TreeBuilder()
    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler = reject_doctype
    parser.StartElementHandler = start_element
    parser.EndElementHandler = lambda name: tree.end(normalize_name(name))
    parser.CharacterDataHandler = tree.data
    try:
        parser.Parse(document.strip(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:  # The last two mean a bad encoding.
        raise MetadataParseError(f"The SIPREC metadata is not XML: {str(error)[:100]}.") from None
    root = tree.close()
    if not root.tag.startswith("recording"):
        raise MetadataParseError("The SIPREC metadata has no recording element.")
    return root


def _get_id(element: Element, element_name: str) -> str:
    return (element.get(f"{element_name}_id") or element.get("id") or "").strip()


def _get_sent_stream_ids(element: Element) -> frozenset[str]:
    return frozenset(
        stream_id for send in element.findall("send") for stream_id in " ".join(send.itertext()).split()
    )


def _is_disassociated(element: Element) -> bool:
    """Return whether the association has ended. A participant that rejoins has a later associate-time."""
    disassociate_time = (element.findtext("disassociate-time") or "").strip()
    associate_time = (element.findtext("associate-time") or "").strip()
    return bool(disassociate_time) and disassociate_time >= associate_time


def _requests_privacy(participant: Element) -> bool:
    """Return whether `participant` holds a Privacy header, which some vendors copy into extension data."""
    return any(
        "privacy" in (element.tag, *map(str.lower, element.attrib.values()))
        and re.search(r"\b(id|user|header|full|true)\b", " ".join(element.itertext()).lower())
        for element in participant.iter()
    )
