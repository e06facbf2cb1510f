"""Convert SmolLM2 or SmolLM3 safetensors to a quantised GGUF file, without torch."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from agent_audit.errors import AuditError

# llama.cpp's name for each architecture's pre-tokenizer.
_PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe"}
_SMOLLM2_VOCABULARY = 49152
# A model narrower than this gets eight bits a weight, since four would ruin its replies.
_EIGHT_BIT_BELOW_WIDTH = 2048
_ROWS_AT_ONCE = 64


def convert(folder: Path, destination: Path, name: str) -> None:
    config = _load(folder / "config.json")
    architecture = str(config.get("model_type"))
    is_smollm2 = architecture == "llama" and config.get("vocab_size") == _SMOLLM2_VOCABULARY
    if architecture != "smollm3" and not is_smollm2:
        raise AuditError(
            f"{name} has no GGUF file, and only SmolLM2 and SmolLM3 can be converted here. "
            "Name a repository that holds a GGUF file, or pass --model local:FILE.gguf."
        )
    quant = "Q8_0" if config["hidden_size"] < _EIGHT_BIT_BELOW_WIDTH else "Q4_0"
    writer = gguf.GGUFWriter(destination, architecture)
    writer.add_name(name)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quant}"])
    _describe_shape(writer, config)
    _describe_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = list(_read_tensors(folder))
    for key, bits in track(tensors, "Converting", console=Console(stderr=True), transient=True):
        target = names.get_name(key, try_suffixes=(".weight",))
        if target is None:
            raise AuditError(f"{name}: unknown tensor {key}. Pass --model local:FILE.gguf instead.")
        if bits.ndim == 1:
            writer.add_tensor(target, _widen(bits))
            continue
        kind = gguf.GGMLQuantizationType["Q8_0" if "embed" in key else quant]
        rows = _interleave_rotary(key, bits, config)
        blocks = [
            gguf.quants.quantize(_widen(rows[start : start + _ROWS_AT_ONCE]), kind)
            for start in range(0, len(rows), _ROWS_AT_ONCE)
        ]
        writer.add_tensor(target, np.concatenate(blocks), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _load(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text(encoding="utf-8")))


def _describe_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = _load(folder / "tokenizer.json")
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    ordered = [tokens[number] for number in sorted(tokens)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRE_TOKENIZERS[config["model_type"]])
    writer.add_token_list([text for text, _ in ordered])
    writer.add_token_types([kind for _, kind in ordered])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    template = _load(folder / "tokenizer_config.json").get("chat_template")
    writer.add_chat_template(template or (folder / "chat_template.jinja").read_text(encoding="utf-8"))


def _read_tensors(folder: Path) -> Iterator[tuple[str, NDArray[np.uint16]]]:
    """Map each tensor's raw bfloat16 bits. The safetensors library needs torch for that type."""
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as stream:
            header_size = int.from_bytes(stream.read(8), "little")
            header = json.loads(stream.read(header_size))
        data = np.memmap(path, np.uint8, "r", offset=8 + header_size)
        for key, entry in header.items():
            if key == "__metadata__":
                continue
            if entry["dtype"] != "BF16":
                raise AuditError(f"{path}: {key} is {entry['dtype']}, not BF16. Use a GGUF file instead.")
            start, end = entry["data_offsets"]
            yield key, np.asarray(data[start:end]).view(np.uint16).reshape(entry["shape"])


def _widen(bits: NDArray[np.uint16]) -> NDArray[np.float32]:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def _interleave_rotary(key: str, bits: NDArray[np.uint16], config: dict[str, Any]) -> NDArray[np.uint16]:
    """Hugging Face stores a head's two rotary halves one after the other; llama.cpp alternates them."""
    if key.endswith("q_proj.weight"):
        heads = config["num_attention_heads"]
    elif key.endswith("k_proj.weight"):
        heads = config["num_key_value_heads"]
    else:
        return bits
    return bits.reshape(heads, 2, -1, bits.shape[1]).swapaxes(1, 2).reshape(bits.shape)
