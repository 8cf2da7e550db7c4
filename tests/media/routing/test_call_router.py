from hub.config.telephony.destination import DESTINATION_TYPES
from media.routing.call_router import CallRouter


def test_every_destination_type_has_a_runner():
    assert CallRouter.RUNNERS.keys() == DESTINATION_TYPES.keys()
