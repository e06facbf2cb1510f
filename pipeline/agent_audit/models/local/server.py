"""The child process that serves a GGUF model on a loopback port.

It reads its settings as one JSON line, prints its address, and exits when its input closes, so it
cannot outlive the audit, however that ends.
"""

import json
import os
import sys
import threading


def serve() -> None:
    settings = json.loads(sys.stdin.readline())
    watcher = threading.Thread(target=_exit_with_parent)
    watcher.start()
    try:
        import xllamacpp

        params = xllamacpp.CommonParams()
        params.model.path = settings["path"]
        params.n_ctx, params.n_parallel, params.verbosity = settings["context_tokens"], 1, 1
        # A cancelled call is noticed between batches.
        params.n_batch = params.n_ubatch = 256
        # With no similarity threshold, every call looks among the saved prompts for its longest prefix.
        params.cache_ram_mib, params.slot_prompt_similarity = 3072, 0.0
        if settings["threads"]:
            params.cpuparams.n_threads = params.cpuparams_batch.n_threads = settings["threads"]
        params.default_template_kwargs = {"enable_thinking": "false"}
        params.hostnames, params.api_keys = ["127.0.0.1"], [settings["key"]]
        server = xllamacpp.Server(params)
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    print(f"\nready {server.listening_address}", flush=True)
    watcher.join()


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    serve()
