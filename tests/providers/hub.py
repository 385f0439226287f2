"""A model hub on loopback, and a model that is quick to convert and load."""

import hashlib
import json
import struct
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

WIDTH = 256
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>{% endfor %}assistant: "


def tiny_model():
    """The files of a one-layer Llama, by name. However it is sampled, it writes x for ever."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    alphabet = [chr(code) for code in [*printable, *range(256, 512 - len(printable))]]
    tokens = [*alphabet, "ab", "<|end|>"]
    end = len(tokens) - 1
    config = {
        "model_type": "llama",
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 4,
        "max_position_embeddings": 512,
        "rms_norm_eps": 1e-5,
        "vocab_size": len(tokens),
        "bos_token_id": end,
        "eos_token_id": end,
    }
    tokenizer = {
        "model": {"vocab": {text: n for n, text in enumerate(tokens)}, "merges": ["a b"]},
        "added_tokens": [{"id": end, "content": "<|end|>", "special": True}],
        "pre_tokenizer": {"type": "ByteLevel"},
    }
    matrices = [f"self_attn.{x}_proj" for x in "qkvo"]
    matrices += [f"mlp.{x}_proj" for x in ("gate", "up", "down")]
    shapes = {"embed_tokens": (len(tokens), WIDTH), "norm": (WIDTH,)}
    shapes |= {f"layers.0.{x}_layernorm": (WIDTH,) for x in ("input", "post_attention")}
    shapes |= {f"layers.0.{name}": (WIDTH, WIDTH) for name in matrices}
    random = np.random.default_rng(0)
    weights = {f"model.{name}": random.normal(0, 0.1, shape) for name, shape in shapes.items()}
    # Every token sets the first channel, no layer writes to it, and it alone picks the next token.
    weights["model.embed_tokens"][:, 0] = weights["model.norm"][0] = 1
    weights["model.layers.0.self_attn.o_proj"][0] = weights["model.layers.0.mlp.down_proj"][0] = 0
    weights["lm_head"] = np.zeros((len(tokens), WIDTH))
    weights["lm_head"][tokens.index("x"), 0] = 20
    header, data = {}, b""
    for name, values in weights.items():
        raw = values.astype(np.float16).tobytes()
        span = [len(data), len(data) + len(raw)]
        header[f"{name}.weight"] = {"dtype": "F16", "shape": values.shape, "data_offsets": span}
        data += raw
    head = json.dumps(header).encode()
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": json.dumps({"chat_template": TEMPLATE}).encode(),
        "model.safetensors": struct.pack("<Q", len(head)) + head + data,
    }


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        parts = self.path.partition("?")[0].strip("/").split("/")
        listing = parts[0] == "api"
        files = self.server.repos.get("/".join(parts[2:4] if listing else parts[:2]))
        name = "/".join(parts[4:])
        if files is None:
            return self.send_error(403)
        entries = [{"type": "file", "path": n, "size": len(b), "oid": n} for n, b in files.items()]
        body = json.dumps(entries).encode() if listing else files[name]
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.send_header("etag", hashlib.sha256(body).hexdigest())
        self.send_header("x-repo-commit", "0" * 40)
        self.end_headers()
        if self.command == "HEAD":
            return
        with suppress(OSError):
            self.wfile.write(body[:100])
            if name.endswith((".safetensors", ".gguf")):
                self.server.downloads.append(name)
                self.server.flowing.wait(60)
            self.wfile.write(body[100:])

    do_HEAD = do_GET


class Hub(ThreadingHTTPServer):
    def __init__(self, repos):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repos = repos
        self.downloads = []
        self.flowing = threading.Event()
        """Clear it to stall every download of weights."""
        self.flowing.set()
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.flowing.set()
        self.shutdown()
        self.server_close()
