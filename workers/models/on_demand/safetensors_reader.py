"""Reads a safetensors file one tensor at a time. The official library cannot load bfloat16 into NumPy."""

import json
from pathlib import Path

import numpy as np

from workers.models.onnx_runtime import FloatArray

_NUMPY_DTYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


class SafetensorsReader:
    def __init__(self, directory: Path) -> None:
        self._path = directory / "model.safetensors"
        with self._path.open("rb") as file:
            self._tensors = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            self._data_offset = file.tell()

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> FloatArray:
        tensor = self._tensors[name]
        dtype = tensor["dtype"]
        shape = tensor["shape"]
        offset = self._data_offset + tensor["data_offsets"][0]
        values = np.fromfile(self._path, _NUMPY_DTYPES[dtype], int(np.prod(shape)), offset=offset)
        values = values.reshape(shape)
        if dtype == "BF16":  # The upper 16 bits of a float32.
            return np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
        return values.astype(np.float32, copy=False)
