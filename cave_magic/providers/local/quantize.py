"""How many bits each tensor keeps. A change here needs a new `catalog.RECIPE`."""

import ctypes
import math
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from numpy.typing import NDArray

K_BLOCK = 256
ROWS_PER_JOB = 128


def choose_kind(name: str, shape: tuple[int, ...], layers: int) -> Kind:
    """llama.cpp's Q4_K_M mix: four bits, and six where errors hurt most."""
    if len(shape) == 1 or shape[-1] % 32:
        return Kind.F32
    if shape[-1] % K_BLOCK or not _native_quantizer():
        return Kind.Q8_0
    if not name.startswith("blk."):
        return Kind.Q6_K
    _, number, role, _ = name.split(".")
    layer, eighth = int(number), layers // 8
    sensitive = layer < eighth or layer >= 7 * layers // 8 or (layer - eighth) % 3 == 2
    return Kind.Q6_K if sensitive and role in ("attn_v", "ffn_down") else Kind.Q4_K


def packed_size(shape: tuple[int, ...], kind: Kind) -> int:
    return math.prod(gguf.quant_shape_to_byte_shape(shape, kind))


def quantize(weights: NDArray[np.float32], kind: Kind) -> NDArray[Any]:
    native = _native_quantizer()
    if kind == Kind.F32 or not native:
        return gguf.quantize(weights, kind)
    weights = np.ascontiguousarray(weights)
    rows, width = weights.shape
    packed = np.empty(gguf.quant_shape_to_byte_shape(weights.shape, kind), np.uint8)

    def pack(row: int) -> None:
        count = min(ROWS_PER_JOB, rows - row)
        native(kind, weights.ctypes.data, packed.ctypes.data, row * width, count, width, None)

    with ThreadPoolExecutor() as pool:
        list(pool.map(pack, range(0, rows, ROWS_PER_JOB)))
    return packed


@cache
def _native_quantizer() -> Any:
    """ggml's quantiser, where the engine's library exports it. `gguf` cannot write K-quants."""
    from xllamacpp import xllamacpp

    function = getattr(ctypes.CDLL(xllamacpp.__file__), "ggml_quantize_chunk", None)
    if function:
        pointer, count = ctypes.c_void_p, ctypes.c_int64
        function.argtypes = [ctypes.c_int, pointer, pointer, count, count, count, pointer]
        function.restype = ctypes.c_size_t
    return function
