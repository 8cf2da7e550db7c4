"""The library shared by the web, media and worker processes and the CLI."""

import os

# Disable the telemetry of onnxruntime and huggingface_hub. These must be set before either is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
