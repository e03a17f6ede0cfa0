"""Open an encoder's files, without running any code of theirs and without a word on the terminal."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

SAFELY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


def settings(path: Path) -> Any:
    """Return the content of a JSON file, or an empty dict if there is none."""
    return json.loads(path.read_bytes()) if path.is_file() else {}


def load_model(folder: Path) -> Any:
    """Return the model in float32, without any head for a task."""
    with _quietly(folder):
        model, found = AutoModel.from_pretrained(
            folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True, **SAFELY
        )
    if missing := sorted(
        name for name in found["missing_keys"] if "pooler" not in name and "mask_token" not in name
    ):
        raise ValueError(
            f"The encoder in {folder} lacks the weights of {missing[0]}. Choose another encoder."
        )
    if any("pooler" in name for name in found["missing_keys"]):
        model.pooler = None  # It would hold random weights.
    return model.eval().requires_grad_(False)


def load_tokenizer(folder: Path) -> Any:
    """Return the tokenizer."""
    with _quietly(folder):
        tokenizer = AutoTokenizer.from_pretrained(folder, **SAFELY)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ValueError(
            f"The encoder in {folder} has no vocabulary. Save its tokenizer or image processor there."
        )
    return tokenizer


@contextmanager
def _quietly(folder: Path) -> Iterator[None]:
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    except MemoryError:
        raise
    except Exception as error:  # transformers, tokenizers and safetensors each have their own.
        own_code = "auto_map" in settings(folder / "config.json")
        cause = (
            "it needs code of its own, which is never run"
            if own_code
            else str(error).strip().split("\n")[0].rstrip(".")
        )
        raise ValueError(
            f"The encoder in {folder} cannot be used: {cause}. Choose another encoder."
        ) from error
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
