"""The built-in provider's servers: local models behind an OpenAI-compatible HTTP API."""

import hub  # noqa: F401  # It disables onnxruntime's telemetry, so it must be imported first.
