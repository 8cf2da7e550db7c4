"""The Google Speech double with Text-to-Speech, using the protobuf classes of Google's package."""

import io

import soundfile
from google.cloud import texttospeech_v1 as tts

from hub.audio import g711
from tests.doubles.google_speech import GoogleSpeechServer, grpc
from tests.doubles.tts_base import synthesize_chunks

VOICES = [
    {"name": "ar-XA-Wavenet-B", "language_codes": ["ar-XA"], "ssml_gender": "MALE"},
    {"name": "Kore", "language_codes": ["en-US"], "ssml_gender": "FEMALE"},
]


class GoogleTtsServer(GoogleSpeechServer):
    def __init__(self):
        super().__init__()
        self.synthesized_texts = []
        self.requests = []  # The voice and audio config of each request.
        methods = {
            "ListVoices": grpc.unary_unary_rpc_method_handler(
                self._list_voices, tts.ListVoicesRequest.deserialize, tts.ListVoicesResponse.serialize
            ),
            "SynthesizeSpeech": grpc.unary_unary_rpc_method_handler(
                self._synthesize_speech,
                tts.SynthesizeSpeechRequest.deserialize,
                tts.SynthesizeSpeechResponse.serialize,
            ),
            "StreamingSynthesize": grpc.stream_stream_rpc_method_handler(
                self._synthesize_stream,
                tts.StreamingSynthesizeRequest.deserialize,
                tts.StreamingSynthesizeResponse.serialize,
            ),
        }
        service = grpc.method_handlers_generic_handler("google.cloud.texttospeech.v1.TextToSpeech", methods)
        self._grpc.add_generic_rpc_handlers([service])

    def _list_voices(self, _, context):
        self._authenticate(context, "texttospeech")
        return tts.ListVoicesResponse(voices=VOICES)

    def _synthesize_speech(self, request, context):
        self._apply_fault(
            self._validate_request(request.voice, request.audio_config, request.input.text, context), context
        )
        samples = g711.decode(b"".join(synthesize_chunks(request.input.text)))
        file = io.BytesIO()
        soundfile.write(file, samples, 8000, "ULAW", format="WAV")
        return tts.SynthesizeSpeechResponse(audio_content=file.getvalue())

    def _synthesize_stream(self, requests, context):
        first, *rest = requests
        config = first.streaming_config
        text = "".join(request.input.text for request in rest)
        fault = self._validate_request(config.voice, config.streaming_audio_config, text, context)
        self._require(context, "-Chirp" in config.voice.name or config.voice.model_name, "It cannot stream.")
        for chunk in synthesize_chunks(text):
            yield tts.StreamingSynthesizeResponse(audio_content=chunk)
            self._apply_fault(fault, context)
            if fault:
                return

    def _validate_request(self, voice, audio, text, context):
        self._authenticate(context, "texttospeech")
        self.requests.append((voice, audio))
        is_ulaw = (audio.audio_encoding, audio.sample_rate_hertz) == (tts.AudioEncoding.MULAW, 8000)
        self._require(context, is_ulaw, "The double synthesizes only mu-law at 8 kHz.")
        self._require(context, 0 < len(text.encode()) <= 5000, "The text must have 1 to 5000 bytes.")
        self._require(context, voice.language_code, "The language is missing.")
        self._require(
            context, voice.model_name or voice.name.startswith(voice.language_code), "Wrong language."
        )
        fault = self._pop_fault(context)
        self.synthesized_texts.append(text)
        return fault
