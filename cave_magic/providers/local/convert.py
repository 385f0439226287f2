"""Llama-architecture safetensors to GGUF, one tensor at a time and with no torch."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from cave_magic.errors import ProviderError
from cave_magic.providers.local.quantize import choose_kind, packed_size, quantize

Json = dict[str, Any]

# llama.cpp's name for each way of splitting text, by the steps of tokenizer.json.
PRE_TOKENIZERS = {("Digits", "ByteLevel"): "smollm", ("ByteLevel",): "gpt-2"}


def check_convertible(folder: Path) -> None:
    """Needs only the small files, so that it can run before the weights are downloaded."""
    config = _read(folder, "config.json")
    if config.get("model_type") != "llama":
        raise _unsupported(f"its architecture is {config.get('model_type')}, not llama")
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if rope.get("rope_type", rope.get("type", "default")) != "default":
        raise _unsupported("it scales its position encoding")
    if any(config.get(key) for key in ("attention_bias", "mlp_bias", "quantization_config")):
        raise _unsupported("its layers have biases or are already quantised")
    _pre_tokenizer(_read(folder, "tokenizer.json"))


def convert(folder: Path, target: Path, on_progress: Callable[[int, int], None]) -> None:
    check_convertible(folder)
    config = _read(folder, "config.json")
    layers = config["num_hidden_layers"]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    tensors = {
        names.get_name(name, try_suffixes=(".weight",)) or name: tensor
        for file in sorted(folder.glob("model*.safetensors"))
        for name, tensor in SafetensorsLocal(file).tensors.items()
        if name.endswith(".weight")
    }
    if not tensors:
        raise _unsupported("it has no model.safetensors")
    kinds = {name: choose_kind(name, tensor.shape, layers) for name, tensor in tensors.items()}

    writer = gguf.GGUFWriter(target, "llama")
    try:
        _add_architecture(writer, config)
        _add_vocabulary(writer, folder, config["vocab_size"])
        for name, tensor in tensors.items():
            size = packed_size(tensor.shape, kinds[name])
            writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, kinds[name])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for done, (name, tensor) in enumerate(tensors.items(), 1):
            writer.write_tensor_data(quantize(_weights(name, tensor, config), kinds[name]))
            on_progress(done, len(tensors))
    finally:
        writer.close()


def _weights(name: str, tensor: LocalTensor, config: Json) -> NDArray[np.float32]:
    if tensor.dtype not in ("BF16", "F16", "F32"):
        raise _unsupported(f"its weights are {tensor.dtype}")
    raw = np.asarray(tensor.mmap_bytes()).reshape(*tensor.shape[:-1], -1)
    weights = gguf.dequantize(raw, gguf.GGMLQuantizationType[tensor.dtype])
    if ".attn_q." in name or ".attn_k." in name:
        # Transformers rotates the two halves of a head; llama.cpp rotates adjacent pairs.
        halves = weights.reshape(-1, 2, _head_size(config) // 2, weights.shape[1])
        return halves.swapaxes(1, 2).reshape(weights.shape)
    return weights


def _head_size(config: Json) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _add_architecture(writer: gguf.GGUFWriter, config: Json) -> None:
    heads = config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_key_length(_head_size(config))
    writer.add_value_length(_head_size(config))
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base((config.get("rope_parameters") or config).get("rope_theta", 10_000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = _read(folder, "tokenizer.json")
    tokens = [f"[PAD{index}]" for index in range(size)]
    types = [gguf.TokenType.UNUSED] * size
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], types[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        types[added["id"]] = gguf.TokenType["CONTROL" if added["special"] else "USER_DEFINED"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_pre_tokenizer(tokenizer))
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    special = gguf.SpecialVocab(folder, load_merges=True)
    special.add_special_token.setdefault("bos", False)
    special.add_to_gguf(writer, quiet=True)


def _pre_tokenizer(tokenizer: Json) -> str:
    splitter = tokenizer.get("pre_tokenizer") or {}
    steps = tuple(step.get("type") for step in splitter.get("pretokenizers", [splitter]))
    if steps not in PRE_TOKENIZERS:
        raise _unsupported("its tokenizer is of another kind than SmolLM's or GPT-2's")
    return PRE_TOKENIZERS[steps]


def _read(folder: Path, name: str) -> Json:
    if not (folder / name).is_file():
        raise _unsupported(f"it has no GGUF file and no {name}")
    content: Json = json.loads((folder / name).read_bytes())
    return content


def _unsupported(reason: str) -> ProviderError:
    return ProviderError(f"it cannot be converted, since {reason}; name a GGUF build of it")
