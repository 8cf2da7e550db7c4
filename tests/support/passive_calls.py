"""Helpers for the transcription of passive calls (SIPREC and taps)."""

from tests.support.fake_sbc import build_metadata, build_participant

CALLER_NUMBER = "+15550100123"
DID_NUMBER = "+15550100600"
PASSIVE_METADATA_TEMPLATE = '{"all": "%CALLER_ID% %CHANNEL_ID% %CALLEE_ID%"}'
DEFAULT_SIPREC_METADATA = build_metadata(build_participant(CALLER_NUMBER, 1), build_participant("201", 2))
SUPPORT_QUEUE = {
    "name": "Support",
    "number": "600",
    "members": ["201", "202"],
    "live_transcription": "assist",
}


def configure_passive_transcription(routing_harness, **settings):
    assist = {
        "name": "assist",
        "provider": "main",
        "callback_url": "wss://r.test",
        "metadata": PASSIVE_METADATA_TEMPLATE,
    }
    routing_harness.configure_tenant(
        live_transcriptions=[assist], **{"desk": {"live_transcription": "assist"}} | settings
    )


def get_sentences_with_parties(receiver):
    completed = [message for message in receiver.messages if "transcript" in message["transcribed_data"]]
    return [
        (*sentence, message["metadata"]["all"])
        for sentence, message in zip(receiver.sentences, completed, strict=True)
    ]
