"""Serves one GGUF file on loopback: `python -m cave_magic.providers.local.server FILE`.

It reports its address and key, and runs until its standard input closes.
"""

import os
import secrets
import sys
import threading
from typing import Any

from cave_magic.providers.local.child import attach_to_parent


def cores() -> int:
    """Physical cores that this process may use. More threads than that slow llama.cpp badly."""
    import psutil

    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if sys.platform == "linux":
        limits.append(len(os.sched_getaffinity(0)))
        try:
            with open("/sys/fs/cgroup/cpu.max") as file:
                quota, period = map(int, file.read().split())
            limits.append(max(1, quota // period))
        except OSError, ValueError:
            pass  # No container, or one with no quota.
    return min(limits)


def tune(params: Any) -> None:
    """Every setting that bears on speed or memory."""
    import xllamacpp

    kinds = xllamacpp.ggml_backend_dev_type
    gpus = kinds.GGML_BACKEND_DEVICE_TYPE_GPU, kinds.GGML_BACKEND_DEVICE_TYPE_IGPU
    if not any(device["type"] in gpus for device in xllamacpp.get_device_info()):
        # On a CPU, flash attention slows each token more and more as a conversation grows.
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores()
    params.n_ctx = 8192
    params.n_parallel = 1
    # A cancelled request is noticed between batches, so a small one frees the engine sooner.
    params.n_batch = params.n_ubatch = 256
    # Holds the prefixes of other conversations while one has the slot.
    params.cache_ram_mib = 1024
    params.warmup = False
    if not _is_recurrent(params.model.path):
        # Code repeats its prompt, and a CPU checks four tokens in little more time than one.
        drafts = params.speculative
        drafts.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
        drafts.ngram_simple.size_n, drafts.ngram_simple.size_m = 2, 3


def _is_recurrent(path: str) -> bool:
    """Such a model cannot drop a wrong draft without restoring its whole state."""
    with open(path, "rb") as file:
        return b".ssm." in file.read(65536)  # Its settings lead the file, and name their kind.


def main(path: str) -> None:
    report = attach_to_parent(lambda: os._exit(0))
    import xllamacpp

    key = secrets.token_urlsafe(32)
    params = xllamacpp.CommonParams()
    params.model.path = path
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [key]
    params.ui = False
    params.endpoint_slots = False
    params.enable_reasoning = 0
    params.verbosity = 1
    tune(params)
    server = xllamacpp.Server(params)
    report(address=server.listening_address, key=key)
    threading.Event().wait()


if __name__ == "__main__":
    main(sys.argv[1])
