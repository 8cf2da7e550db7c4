"""The AWS double with Amazon Polly.

botocore verifies each signature, validates requests against its model, and parses voice lists and errors.
"""

import functools
import json
import re
from urllib.parse import parse_qsl, urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest, HeadersDict
from botocore.loaders import Loader
from botocore.model import ServiceModel
from botocore.parsers import create_parser
from botocore.validate import validate_parameters

from tests.doubles import aws, tts_base

# By voice. Any other voice supports the standard and neural engines.
ENGINES = {"Zeina": ["standard"], "Hala": ["neural"], "Tiffany": ["generative"]}
PAGES = {
    None: (
        {"Id": "Hala", "Name": "Hala", "LanguageName": "Gulf Arabic", "Gender": "Female"},
        {"NextToken": "a+b/c="},
    ),
    "a+b/c=": ({"Id": "Zeina", "Name": "Zeina", "LanguageName": "Arabic", "Gender": "Female"}, {}),
}

_FAULT_RESPONSES = {"rate_limit": (400, "ThrottlingException"), "outage": (500, "ServiceFailureException")}


@functools.cache
def get_operation_model(name):
    return ServiceModel(Loader().load_service_model("polly", "service-2")).operation_model(name)


class PollyServer(aws.AwsServer):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.synthesized_texts = []
        self.requests = []


class _Handler(aws._Handler):
    def handle_request(self, body):
        address = urlsplit(self.path)
        if not address.path.startswith("/v1/"):
            super().handle_request(body)
            return
        if not self._is_signed(body):
            self._reject_request(
                403, "InvalidSignatureException", f"No match: {self.headers['Authorization']}"
            )
            return
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault in _FAULT_RESPONSES:
            self._reject_request(*_FAULT_RESPONSES[fault], "Not now.")
        elif fault == "denied":
            self._reject_request(403, "AccessDeniedException", "The user is not authorized.")
        elif self._is_operation("DescribeVoices"):
            self._list_voices(dict(parse_qsl(address.query)))
        else:
            assert self._is_operation("SynthesizeSpeech")
            self._synthesize_speech(json.loads(body), fault)

    def _is_operation(self, name):
        http = get_operation_model(name).http
        return (self.command, urlsplit(self.path).path) == (http["method"], http["requestUri"])

    def _is_signed(self, body):
        authorization = self.headers["Authorization"]
        names = re.search(r"SignedHeaders=([^,]+)", authorization)[1].split(";")
        request = AWSRequest(
            self.command, self.server.origin + self.path, {name: self.headers[name] for name in names}, body
        )
        request.context["timestamp"] = self.headers["X-Amz-Date"]
        auth = SigV4Auth(self.server.botocore_credentials, "polly", authorization.split("/")[2])
        auth._inject_signature_to_request(request, aws._compute_signature(auth, request))
        return request.headers["Authorization"] == authorization

    def _list_voices(self, query):
        validate_parameters(query, get_operation_model("DescribeVoices").input_shape)
        voice, paging = PAGES[query.get("NextToken")]
        page = {"Voices": [voice | {"SupportedEngines": ENGINES[voice["Id"]]}], **paging}
        assert self._send_json(200, {}, page).items() >= page.items()

    def _synthesize_speech(self, fields, fault):
        shape = get_operation_model("SynthesizeSpeech").input_shape
        validate_parameters(fields, shape)
        for name in fields.keys() & {"Engine", "LanguageCode", "OutputFormat", "VoiceId"}:
            assert fields[name] in shape.members[name].enum
        assert (fields["OutputFormat"], fields["SampleRate"]) == ("mulaw", "8000")
        self.server.requests.append(fields)
        engine = fields.get("Engine", "standard")
        if len(fields["Text"]) > 3000:
            self._reject_request(400, "TextLengthExceededException", "Maximum text length has been exceeded")
        elif engine not in ENGINES.get(fields["VoiceId"], ["neural", "standard"]):
            self._reject_request(
                400, "ValidationException", f"This voice does not support the selected engine: {engine}"
            )
        else:
            tts_base.stream_speech(self, fields["Text"], fault, "audio/mulaw")

    def _reject_request(self, status, code, message):
        parsed = self._send_json(
            status, {"x-amzn-ErrorType": f"{code}:http://internal.invalid/"}, {"message": message}
        )
        assert parsed["Error"] == {"Code": code, "Message": message}

    def _send_json(self, status, headers, document):
        """Send `document`, and return the response as botocore parses it."""
        body = json.dumps(document).encode()
        self.send_body(body, status, headers)
        response = {"status_code": status, "headers": HeadersDict(headers), "body": body}
        return create_parser("rest-json").parse(response, get_operation_model("DescribeVoices").output_shape)
