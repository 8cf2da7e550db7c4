"""The Gemini Live double must work with the vendor's SDK, and reject what the vendor rejects."""

import asyncio
import ssl

import pytest
from google import genai
from google.genai import types

from tests.doubles.google_realtime import MODELS, GeminiServer, check_declaration, validate_gemini_type
from tests.doubles.http_server import create_certificate
from tests.doubles.openai import ScriptedReply, generate_samples


def test_sdk_runs_a_turn_with_a_tool_call(tmp_path):
    async def iter_server_content(client):
        function = types.FunctionDeclaration(name="look_up", behavior="BLOCKING")
        config = {"response_modalities": ["AUDIO"], "tools": [{"function_declarations": [function]}]}
        async with client.aio.live.connect(model=MODELS[0], config=config) as session:
            pcm = generate_samples(300, 0.2).tobytes() + bytes(10_000)
            await session.send_realtime_input(audio={"data": pcm, "mime_type": "audio/pcm;rate=8000"})
            async for message in session.receive():
                for call in message.tool_call.function_calls if message.tool_call else ():
                    response = {"id": call.id, "name": call.name, "response": {"output": "Nine."}}
                    await session.send_tool_response(function_responses=response)
                if message.server_content:
                    yield message.server_content

    async def collect_server_content(client):
        return [content async for content in iter_server_content(client)]

    pem = create_certificate(tmp_path)
    with GeminiServer(certificate=pem) as server:
        server.queue_replies(ScriptedReply(tools={"look_up": {}}), "At nine.")
        client_args = {"ssl": ssl.create_default_context(cafile=pem), "proxy": None}
        options = {"base_url": server.origin, "api_version": "v1beta", "async_client_args": client_args}
        contents = asyncio.run(
            collect_server_content(genai.Client(vertexai=False, api_key=server.key, http_options=options))
        )
    assert (
        "".join(content.output_transcription.text for content in contents if content.output_transcription)
        == "At nine."
    )
    assert (
        sum(len(content.model_turn.parts[0].inline_data.data) for content in contents if content.model_turn)
        == 24_000
    )
    assert server.validation_errors == []


def test_double_rejects_what_gemini_rejects():
    with pytest.raises(ValueError, match="Extra inputs"):
        validate_gemini_type(types.LiveClientMessage, {"clientContent": {"turnComplet": True}})
    with pytest.raises((ValueError, UserWarning), match="not a valid"):
        validate_gemini_type(types.ThinkingConfig, {"thinkingLevel": "SOME"})
    with pytest.raises(ValueError, match="non-empty"):
        check_declaration({"name": "f", "parameters": {"type": "OBJECT", "properties": {}}})
