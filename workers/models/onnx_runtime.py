"""Loading of ONNX inference sessions and tokenizers."""

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer

from hub.providers.builtin.models import CORE_COUNT
from workers.models.downloads import ModelFile

type FloatArray = NDArray[np.float32]


def load_onnx_session(file: ModelFile) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(2, CORE_COUNT)
    # An idle thread that spins would take CPU time from the media processes.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(str(file.path), options, providers=["CPUExecutionProvider"])


def load_tokenizer(file: ModelFile) -> CompiledTokenizer:
    return Tokenizer.from_file(file.path).compile()
