"""Conversion of Whisper's weights for CTranslate2, whose own converter would need torch."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec

from workers.models.on_demand.safetensors_reader import SafetensorsReader


def convert_weights(source: Path, target: Path) -> Iterator[float]:
    """Convert the model in the directory `source` into `target`, yielding the completed fraction."""
    config, generation, tokenizer = (
        json.loads((source / f"{name}.json").read_bytes())
        for name in ("config", "generation_config", "tokenizer")
    )
    sizes = (f"{side}_{size}" for side in ("encoder", "decoder") for size in ("layers", "attention_heads"))
    model = WhisperSpec(*(config[size] for size in sizes))
    weights = SafetensorsReader(source)
    yield 0
    for stack, name in (model.encoder, "model.encoder"), (model.decoder, "model.decoder"):
        stack.position_encodings.encodings = weights[f"{name}.embed_positions.weight"]
        _load_layer_norm(stack.layer_norm, weights, f"{name}.layer_norm")
        for index, layer in enumerate(stack.layer):
            _load_layer(layer, weights, f"{name}.layers.{index}")
    _load_linear(model.encoder.conv1, weights, "model.encoder.conv1")
    _load_linear(model.encoder.conv2, weights, "model.encoder.conv2")
    model.decoder.embeddings.weight = weights["model.decoder.embed_tokens.weight"]
    # Read a second copy, because quantization modifies the tensor in place.
    model.decoder.projection.weight = weights["model.decoder.embed_tokens.weight"]

    token_ids = tokenizer["model"]["vocab"] | {
        token["content"]: token["id"] for token in tokenizer["added_tokens"]
    }
    model.register_vocabulary(sorted(token_ids, key=token_ids.get))
    model.config.suppress_ids = generation["suppress_tokens"]
    model.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    model.config.alignment_heads = generation["alignment_heads"]
    model.config.lang_ids = sorted(generation["lang_to_id"].values())
    yield 0.5
    model.validate()
    model.optimize(quantization="int8")
    model.save(str(target))


def _load_layer(layer: Any, weights: SafetensorsReader, name: str) -> None:
    self_attention = f"{name}.self_attn"
    _load_layer_norm(layer.self_attention.layer_norm, weights, f"{self_attention}_layer_norm")
    _load_linear(
        layer.self_attention.linear[0],
        weights,
        f"{self_attention}.q_proj",
        f"{self_attention}.k_proj",
        f"{self_attention}.v_proj",
    )
    _load_linear(layer.self_attention.linear[1], weights, f"{self_attention}.out_proj")
    if hasattr(layer, "attention"):  # Only decoder layers have cross-attention.
        cross_attention = f"{name}.encoder_attn"
        _load_layer_norm(layer.attention.layer_norm, weights, f"{cross_attention}_layer_norm")
        _load_linear(layer.attention.linear[0], weights, f"{cross_attention}.q_proj")
        _load_linear(
            layer.attention.linear[1], weights, f"{cross_attention}.k_proj", f"{cross_attention}.v_proj"
        )
        _load_linear(layer.attention.linear[2], weights, f"{cross_attention}.out_proj")
    _load_layer_norm(layer.ffn.layer_norm, weights, f"{name}.final_layer_norm")
    _load_linear(layer.ffn.linear_0, weights, f"{name}.fc1")
    _load_linear(layer.ffn.linear_1, weights, f"{name}.fc2")


def _load_linear(linear: Any, weights: SafetensorsReader, *names: str) -> None:
    """Fuse the projections `names`, which share an input, into `linear`. Key projections have no bias."""
    weights_by_bias_name = {f"{name}.bias": weights[f"{name}.weight"] for name in names}
    linear.weight = np.concatenate(list(weights_by_bias_name.values()))
    linear.bias = np.concatenate(
        [
            weights[bias_name] if bias_name in weights else np.zeros(len(weight), np.float32)
            for bias_name, weight in weights_by_bias_name.items()
        ]
    )


def _load_layer_norm(layer_norm: Any, weights: SafetensorsReader, name: str) -> None:
    layer_norm.gamma = weights[f"{name}.weight"]
    layer_norm.beta = weights[f"{name}.bias"]
