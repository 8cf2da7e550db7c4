"""Voice activity detection (VAD) with Silero, batched across all the streams of a process."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from hub.audio import g711

FloatArray = NDArray[np.float32]

WINDOW_BYTES = 256
WINDOW_SECONDS = WINDOW_BYTES / g711.SAMPLE_RATE
CONTEXT_BYTES = 32  # The model's input starts with this much of the previous window.
_INPUT_BYTES = CONTEXT_BYTES + WINDOW_BYTES


class VadStream:
    """One stream's VAD state. It calls `on_window` with each 32 ms window and its speech probability.

    A window quieter than `min_dbfs` gets probability 0 without inference.
    """

    def __init__(self, on_window: Callable[[bytes, float], None], min_dbfs: float) -> None:
        self.on_window = on_window
        self.min_level = 10 ** (min_dbfs / 20)
        self.audio = bytearray(g711.SILENCE[:CONTEXT_BYTES])
        self.state = np.zeros((2, 128), np.float32)

    def feed(self, ulaw: bytes | bytearray) -> None:
        self.audio += ulaw
        if len(self.audio) >= _INPUT_BYTES:
            get_vad().pending_streams.add(self)

    def reset_state(self) -> None:
        """Reset the recurrent state for a new utterance, since the model adapts to a long voice as noise."""
        self.state.fill(0)

    def close(self) -> None:
        get_vad().pending_streams.discard(self)


class BatchVad:
    """Runs the Silero model on the pending windows of all streams in one batch."""

    def __init__(self) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._model = onnxruntime.InferenceSession(Path(__file__).parent / "silero/silero_vad.onnx", options)
        self._rate = np.array(g711.SAMPLE_RATE)
        self.pending_streams: set[VadStream] = set()

    def process_pending(self) -> None:
        """Infer every complete window that the streams have buffered, and call their callbacks."""
        while self.pending_streams:
            streams = list(self.pending_streams)
            for stream, probability in zip(streams, self._infer_streams(streams), strict=True):
                window = bytes(stream.audio[CONTEXT_BYTES:_INPUT_BYTES])
                del stream.audio[:WINDOW_BYTES]
                if len(stream.audio) < _INPUT_BYTES:
                    self.pending_streams.discard(stream)
                stream.on_window(window, probability)

    def infer(self, inputs: FloatArray, states: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the speech probabilities and new states for `inputs`, whose rows are context plus window."""
        probabilities, states = self._model.run(None, {"input": inputs, "state": states, "sr": self._rate})
        return probabilities[:, 0], states

    def _infer_streams(self, streams: list[VadStream]) -> list[float]:
        pcm = g711.decode(b"".join([stream.audio[:_INPUT_BYTES] for stream in streams]))
        samples = np.divide(pcm.reshape(-1, _INPUT_BYTES), 32768, dtype=np.float32)
        # Skip inference for quiet windows, which make up most of a call.
        levels = np.sqrt(np.square(samples).mean(axis=1)).tolist()
        loud_indexes = [index for index, stream in enumerate(streams) if levels[index] >= stream.min_level]
        probabilities = [0.0] * len(streams)
        if loud_indexes:
            states = np.stack([streams[index].state for index in loud_indexes], axis=1)
            loud_probabilities, states = self.infer(samples[loud_indexes], states)
            for row, index in enumerate(loud_indexes):
                probabilities[index] = float(loud_probabilities[row])
                streams[index].state = states[:, row].copy()
        return probabilities


@cache
def get_vad() -> BatchVad:
    return BatchVad()
