"""A factory for one routing resource of every kind."""

from hub.config.telephony.call_flows import CallFlow
from hub.config.telephony.extensions import CallQueue, Extension, RingGroup
from hub.config.telephony.sound_files import SoundFile
from hub.config.telephony.trunks import PbxRegistration, Trunk
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.sound_files import storage as sound_storage
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.doubles.openai_script import generate_tone
from tests.support.factories.sample_data import API_KEY

CALL_FLOW_STEPS = [
    {
        "name": "Hours",
        "type": "hours",
        "periods": [{}],
        "holidays": ["2027-12-25"],
        "open": "Menu",
        "closed": "Message",
    },
    {
        "name": "Menu",
        "type": "menu",
        "sound": "Welcome",
        "dial_through": True,
        "keys": [{"key": "1", "next": "Desk"}, {"key": "2", "next": "Wait"}, {"key": "*", "next": "Menu"}],
    },
    {"name": "Desk", "type": "agent", "agent": "reception", "record": False, "failed": "Wait"},
    {"name": "Wait", "type": "queue", "queue": "Sales", "unanswered": "Message"},
    {"name": "Message", "type": "voicemail", "voicemail": "201"},
]


def create_routing_resources(tenant_scope):
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        for resource in (
            SoundFile(
                name="Welcome",
                audio=sound_storage.store_sound_audio(tenant_scope.tenant.slug, generate_tone(440, 1)),
            ),
            Trunk(
                name="Carrier", host="sip.example.com", username="acme", password=API_KEY, prefixes=["+44"]
            ),
            Extension(number="201", name="Front desk", password=API_KEY),
            Extension(number="202", name="Mobile", trunk="Carrier", dial="+447700900123"),
            Extension(number="203", voicemail={"enabled": False}),
            CallQueue(name="Sales", number="600", members=["201", "202"], overflow={"voicemail": "201"}),
            RingGroup(name="Workshop", members=["202", "203"], overflow={"queue": "Sales"}),
            CallFlow(name="Main menu", number="500", steps=CALL_FLOW_STEPS),
            PbxRegistration(
                name="Head office", host="pbx.invalid", username="77", password=API_KEY, call_flow="Main menu"
            ),
        ):
            transaction.save_resource(resource)
