"""A fake Azure OpenAI resource: the OpenAI double with Azure's path, key header and deployments."""

import json

from tests.doubles import openai

DEPLOYMENT = "front-desk"

# Azure first sends the prompt's content filter results, in a chunk that matches none of OpenAI's types.
_CONTENT_FILTER_CHUNK = {
    "id": "",
    "object": "",
    "created": 0,
    "model": "",
    "choices": [],
    "prompt_filter_results": [],
}


class AzureOpenAIServer(openai.OpenAIServer):
    def __init__(self):
        super().__init__("azure0double0123456789abcdef")
        self.RequestHandlerClass = _Handler
        self.url = self.origin


class _Handler(openai._Handler):
    prefix = "/openai/v1/"

    def _authenticate(self):
        api_key = self.headers.get("api-key")
        if api_key != self.server.key:
            raise openai._HttpError(401, {"code": "401", "message": f"Invalid subscription key {api_key}."})

    def _create_chat_completion(self, request):
        if request["model"] != DEPLOYMENT:
            raise openai._HttpError(404, {"code": "DeploymentNotFound", "message": "It does not exist."})
        super()._create_chat_completion(request)

    def _encode_events(self, chunks):
        first, *rest = super()._encode_events(chunks)
        return [f"data: {json.dumps(_CONTENT_FILTER_CHUNK)}\n\n{first}", *rest]
