"""Known-answer tests for AWS signing.

The AWS doubles verify signatures with botocore, which also creates them. These expected signatures come from
an independent implementation of Signature Version 4.
"""

from datetime import UTC, datetime

import pytest

from hub.providers.aws.auth import AwsSigner

LONG_TERM_SECRETS = {"access_key_id": "AKIDEXAMPLE", "secret_access_key": "secret/key+1"}
SESSION_SECRETS = LONG_TERM_SECRETS | {"session_token": "a+b/c="}


@pytest.fixture(autouse=True)
def _freeze_time_and_set_ambient_credentials(monkeypatch, set_env):
    monkeypatch.setattr("botocore.auth.get_current_datetime", lambda: datetime(2027, 1, 8, 12, tzinfo=UTC))
    set_env(AWS_ACCESS_KEY_ID="AKIDOPERATOR", AWS_SECRET_ACCESS_KEY="other", AWS_SESSION_TOKEN="other")


@pytest.mark.parametrize(
    ("secrets", "base_url", "expected_signature"),
    [
        (
            LONG_TERM_SECRETS,
            "wss://stt.example:8443",
            "8527e4e47d84d7484a780732c77de077a2e780f90a778e77b1845f8562f949f0",
        ),
        (
            SESSION_SECRETS,
            "wss://stt.example:8443",
            "462f6e7ee5011711b30cddf804479d3e2b144fa1577c89bcb96454d418e640b5",
        ),
        (
            LONG_TERM_SECRETS,
            "wss://STT.example:443/a b",
            "8d423d582398c28b48cd6771bbaa842ad5420d2a4a0871d8dbc96d6525fd7112",
        ),
    ],
)
def test_presigned_url(secrets, base_url, expected_signature):
    url = f"{base_url}/stream-transcription-websocket"
    parameters = {"language-code": "en-US", "pii-entity-types": "NAME, PIN"}
    signed_url = AwsSigner(secrets, "eu-west-1").presign_url("transcribe", url, parameters)
    assert signed_url.startswith(f"{url}?")
    assert signed_url.endswith(f"&X-Amz-Signature={expected_signature}")


def test_signed_post_with_a_session_token():
    signer = AwsSigner(SESSION_SECRETS, "eu-west-1")
    url = "https://polly.example:443/v1/speech"
    assert signer.sign_headers("polly", "POST", url, {"content-type": "application/json"}, b"{}") == {
        "content-type": "application/json",
        "X-Amz-Date": "20270108T120000Z",
        "X-Amz-Security-Token": "a+b/c=",
        "Authorization": "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20270108/eu-west-1/polly/aws4_request, "
        "SignedHeaders=content-type;host;x-amz-date;x-amz-security-token, "
        "Signature=611a84bb37c1227bfca06a5e3d25d2c8308e679e556beda9d9374a56c8b16426",
    }


def test_signed_get_with_a_query():
    signer = AwsSigner(LONG_TERM_SECRETS | {"session_token": ""}, "eu-west-1")
    headers = signer.sign_headers("polly", "GET", "https://polly.example/v1/voices?NextToken=a%2Bb", {}, b"")
    assert headers["Authorization"].endswith(
        "SignedHeaders=host;x-amz-date, "
        "Signature=c68e03411d911f9f7ae61c9bfcfadc9b92ee7c565e9352e3a9502010012fa21b"
    )
