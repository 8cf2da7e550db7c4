"""The explicit pydantic fields agree with the `DESTINATION_TYPES` table."""

from typing import get_args

from hub.cdr.events import LegKind
from hub.config.agent.actions import Transfer
from hub.config.telephony.destination import DESTINATION_TYPES, TRANSFER_DESTINATION_FIELDS, Destination
from hub.schema.base import ResourceRef


def list_reference_fields(model_class):
    return [
        (name, marker.kind)
        for name, field in model_class.model_fields.items()
        for marker in field.metadata
        if isinstance(marker, ResourceRef)
    ]


def test_destination_has_one_field_for_each_type():
    expected = [(field, entry.resource_kind) for field, entry in DESTINATION_TYPES.items()]
    assert list_reference_fields(Destination) == expected
    assert list(Destination.model_fields) == list(DESTINATION_TYPES)


def test_transfer_has_one_field_for_each_transfer_target():
    expected = [(field, DESTINATION_TYPES[field].resource_kind) for field in TRANSFER_DESTINATION_FIELDS]
    assert list_reference_fields(Transfer) == expected


def test_every_leg_kind_except_an_external_number_belongs_to_a_type():
    leg_kinds = {entry.leg_kind for entry in DESTINATION_TYPES.values() if entry.leg_kind}
    assert leg_kinds == set(get_args(LegKind)) - {"outside"}
