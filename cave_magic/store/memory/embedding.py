"""all-MiniLM-L6-v2 on this machine, through ONNX Runtime."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from cave_magic.errors import StoreError, UsageError
from cave_magic.store.memory.contract import Vector

_TOKENS = 256
_DIMENSIONS = 384


class LocalEmbedder:
    name = "Xenova/all-MiniLM-L6-v2"
    threshold = 0.3

    def embed(self, texts: Sequence[str]) -> list[Vector]:
        # One at a time: on one thread a batch gains nothing, and pays for its padding.
        return [self._embed(text) for text in texts]

    def _embed(self, text: str) -> Vector:
        # The model knows English. All texts in another script look alike to it.
        if 2 * len(re.findall("[A-Za-z]", text)) <= sum(map(str.isalpha, text)):
            return [0.0] * _DIMENSIONS
        tokenizer, session = self._model
        ids = tokenizer.encode(text, padding=None).ids
        inputs = {
            "input_ids": [ids],
            "attention_mask": [[1] * len(ids)],
            "token_type_ids": [[0] * len(ids)],
        }
        vector: list[float] = session.run(None, inputs)[0][0].mean(axis=0).tolist()
        return vector

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        # ONNX Runtime reports to its maker, unless it is told not to before it starts.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        try:
            import onnxruntime
            from tokenizers import Tokenizer, Truncation
        except ImportError as error:
            raise UsageError(
                f"Search by meaning needs {error.name}. "
                "Install it with: pip install 'cave_magic[embeddings]'"
            ) from error
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            tokenizer = Tokenizer.from_file(self._file("tokenizer.json"))
            session = onnxruntime.InferenceSession(
                self._file("onnx/model.onnx"), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:
            raise StoreError(
                f"Could not load {self.name} for search by meaning ({error}). It is downloaded "
                "once, from Hugging Face. Check the connection, or search by words alone."
            ) from error
        tokenizer.truncation = Truncation(_TOKENS)
        return tokenizer.compile(), session

    def _file(self, name: str) -> str:
        import huggingface_hub as hub

        cached = hub.try_to_load_from_cache(self.name, name)
        return cached if isinstance(cached, str) else str(hub.hf_hub_download(self.name, name))
