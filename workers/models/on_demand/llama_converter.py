"""Conversion of Llama-style weights to GGUF. llama.cpp's own converter would need torch."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
from gguf import GGMLQuantizationType

from workers.models.on_demand.safetensors_reader import SafetensorsReader
from workers.models.onnx_runtime import FloatArray

_LAYER_TENSOR_NAMES = {
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
}


def convert_weights(source: Path, target: Path) -> Iterator[float]:
    """Convert the model in the directory `source` into `target`, yielding the completed fraction."""
    config = json.loads((source / "config.json").read_bytes())
    weights = SafetensorsReader(source)
    writer = gguf.GGUFWriter(target / "model.gguf", "llama")
    head_size = config["hidden_size"] // config["num_attention_heads"]
    _add_metadata(writer, config, head_size)
    _add_vocabulary(writer, json.loads((source / "tokenizer.json").read_bytes()))
    tensor_names = {"token_embd": "embed_tokens", "output_norm": "norm"} | {
        f"blk.{layer}.{gguf_name}": f"layers.{layer}.{source_name}"
        for layer in range(config["num_hidden_layers"])
        for gguf_name, source_name in _LAYER_TENSOR_NAMES.items()
    }
    for index, (gguf_name, source_name) in enumerate(tensor_names.items()):
        yield index / len(tensor_names)
        tensor = weights[f"model.{source_name}.weight"]
        if gguf_name.endswith(("attn_q", "attn_k")):
            tensor = _interleave_rotary_rows(tensor, head_size)
        if tensor.ndim == 1:
            dtype = GGMLQuantizationType.F32
        elif gguf_name == "token_embd":
            dtype = GGMLQuantizationType.Q8_0  # Also the output projection, so it needs more precision.
        else:
            dtype = GGMLQuantizationType.Q4_0
        writer.add_tensor(f"{gguf_name}.weight", gguf.quantize(tensor, dtype), raw_dtype=dtype)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_metadata(writer: gguf.GGUFWriter, config: dict[str, Any], head_size: int) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(head_size)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def _add_vocabulary(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> None:
    token_ids = tokenizer["model"]["vocab"]
    special_tokens = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(token_ids, key=token_ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special_tokens else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)


def _interleave_rotary_rows(tensor: FloatArray, head_size: int) -> FloatArray:
    """Reorder rows for RoPE: the source pairs each head's two halves, and llama.cpp adjacent rows."""
    return tensor.reshape(-1, 2, head_size // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
