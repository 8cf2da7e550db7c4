"""Runs unmodified faster-whisper on each channel for `benchmarks.recordings`, in its own environment."""

import json
import resource
import sys
import time

from faster_whisper import WhisperModel, decode_audio

call_path, model_directory, threads, options = sys.argv[1:]
model = WhisperModel(model_directory, device="cpu", compute_type="int8", cpu_threads=int(threads))
cpu_before = time.process_time()
started_at = time.perf_counter()
texts = [
    " ".join(segment.text for segment in model.transcribe(channel, **json.loads(options))[0])
    for channel in decode_audio(call_path, split_stereo=True)
]
peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
print(json.dumps([texts, time.process_time() - cpu_before, time.perf_counter() - started_at, peak_megabytes]))
