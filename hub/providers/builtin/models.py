"""The names and limits of the built-in models."""

import os

STT_MODEL = "moonshine-base"
TTS_MODEL = "piper"
RETRIEVAL_MODEL = "retrieval"
EMBEDDING_MODEL = "all-minilm-l6-v2"
MULTILINGUAL_EMBEDDING_MODEL = "paraphrase-multilingual-minilm-l12-v2"
# The Whisper models and the LLMs are downloaded on first use. The first of each is the default.
WHISPER_MODELS = "whisper-small", "whisper-base", "whisper-tiny"
LLM_MODELS = "smollm2-1.7b-instruct", "smollm2-135m-instruct"
MODELS = (
    *(STT_MODEL, TTS_MODEL, RETRIEVAL_MODEL, EMBEDDING_MODEL, MULTILINGUAL_EMBEDDING_MODEL),
    *WHISPER_MODELS,
    *LLM_MODELS,
)
LANGUAGES = ("en",)  # On calls. Whisper transcribes recordings in any language that it supports.
MODEL_PREPARING_CODE = "model_preparing"  # The code of an error response whose message gives the progress.
CONTEXT_TOKENS = 4096
CORE_COUNT = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
CALLS_PER_CORE = 4  # Transcribing 3 s of speech takes one core about 0.25 s.
MAX_CONCURRENT_CALLS = CALLS_PER_CORE * CORE_COUNT
