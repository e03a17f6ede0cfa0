"""A sentence encoder, pooled and cut to length as its sentence-transformers settings say."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from truelabel.features.encoders.hardware import Hardware
from truelabel.features.encoders.loading import load_model, load_tokenizer, settings

TOKENIZED_TOGETHER = 8192
BATCH_TOKENS = {"cpu": 256, "mps": 8192, "cuda": 32768}  # on a CPU, what stays in its cache

# Shows 8-bit layers the usual size of their inputs. It is not the user's text, which would tie rows together.
PROBE = (
    "The quick brown fox, aged 12, jumps over the lazy dog. Why has my order not arrived yet? Prices rose by 3% "
    "in Europe on Monday; scientists say that water boils sooner in the mountains!"
)


def _later_weigh_more(tokens: Tensor) -> Tensor:
    weight = torch.arange(1.0, tokens.shape[1] + 1, device=tokens.device)
    return weight @ tokens / weight.sum()


# By the name in the settings, from token vectors of shape (n_texts, n_tokens, width).
POOLINGS = {
    "cls": lambda tokens: tokens[:, 0],
    "max": lambda tokens: tokens.amax(dim=1),
    "mean": lambda tokens: tokens.mean(dim=1),
    "mean_sqrt_len": lambda tokens: tokens.sum(dim=1) / tokens.shape[1] ** 0.5,
    "weightedmean": _later_weigh_more,
    "lasttoken": lambda tokens: tokens[:, -1],
}
ACTIVATIONS = {
    "Identity": lambda x: x,
    "Tanh": torch.tanh,
    "ReLU": torch.relu,
    "GELU": torch.nn.functional.gelu,
}


class TextNetwork:
    """Encodes texts in batches of equal length, so that nothing is padded and no text affects another."""

    def __init__(self, folder: Path, hardware: Hardware, max_tokens: int, characters_a_token: int) -> None:
        model = load_model(folder)
        model = (
            model.get_encoder() if model.config.is_encoder_decoder else getattr(model, "text_model", model)
        )
        self.tokenizer, self.hardware = load_tokenizer(folder), hardware
        own = settings(folder / "sentence_bert_config.json")
        positions = getattr(model.config, "max_position_embeddings", None) or max_tokens
        self.max_tokens = own.get("max_seq_length") or min(
            self.tokenizer.model_max_length, positions, max_tokens
        )
        self.max_characters = characters_a_token * self.max_tokens
        self.lower = own.get("do_lower_case", False)
        self.poolings, self.layers = _modules(folder)
        probe = self.tokenizer([PROBE], truncation=True, max_length=self.max_tokens, return_tensors="pt")
        self.model = hardware.prepare(model, lambda: model(input_ids=probe["input_ids"]))

    @property
    def width(self) -> int:
        """The length of an embedding."""
        return self._encode([self.tokenizer("a")["input_ids"]]).shape[1]

    def run(self, texts: Sequence[str]) -> Iterator[tuple[list[int], np.ndarray]]:
        """Yield the positions of some of the texts with their embeddings, until all are done."""
        for start in range(0, len(texts), TOKENIZED_TOGETHER):
            some = [text[: self.max_characters] for text in texts[start : start + TOKENIZED_TOGETHER]]
            some = [text.lower() for text in some] if self.lower else some
            tokens = self.tokenizer(some, truncation=True, max_length=self.max_tokens)["input_ids"]
            batches = _equal_lengths(tokens, BATCH_TOKENS[self.hardware.device])
            # In mixed order, so that the pace so far tells the time left.
            batches = [batches[i] for i in np.random.default_rng(0).permutation(len(batches))]
            found = self.hardware.each(self._encode, [[tokens[row] for row in rows] for rows in batches])
            yield from zip(([start + row for row in rows] for rows in batches), found, strict=True)

    def _encode(self, tokens: list[list[int]]) -> np.ndarray:
        with self.hardware.running():
            found = self.model(input_ids=torch.tensor(tokens, device=self.hardware.device))[0]
            pooled = torch.cat([POOLINGS[name](found.float()) for name in self.poolings], dim=1).cpu()
        for weight, bias, activation in self.layers:
            pooled = activation(torch.nn.functional.linear(pooled, weight, bias))
        return pooled.numpy()


def _equal_lengths(tokens: list[list[int]], limit: int) -> list[list[int]]:
    """Return the positions of the texts that have tokens, in batches of one length and about `limit` tokens."""
    lengths, batches = np.array([len(ids) for ids in tokens]), []
    for length in np.unique(lengths[lengths > 0]):
        rows, size = np.flatnonzero(lengths == length).tolist(), max(1, limit // length)
        batches += [rows[start : start + size] for start in range(0, len(rows), size)]
    return batches


def _modules(folder: Path) -> tuple[list[str], list[tuple[Tensor, Tensor | None, Any]]]:
    """Return the poolings, by default the mean, and the dense layers that follow them."""
    poolings, layers = ["mean"], []
    for module in settings(folder / "modules.json"):
        kind, home = module["type"].rpartition(".")[2], folder / module["path"]
        config = settings(home / "config.json")
        activation = config.get("activation_function", "Tanh").rpartition(".")[2]
        if kind == "Pooling":
            named = config.get("pooling_mode") or [
                name
                for name in POOLINGS
                if any(config.get(f"pooling_mode_{name}{end}") for end in ("", "_token", "_tokens"))
            ]
            poolings = [
                name.removesuffix("_tokens") for name in ([named] if isinstance(named, str) else named)
            ]
        elif kind == "Dense" and activation in ACTIVATIONS and (home / "model.safetensors").is_file():
            weights = {name: value.float() for name, value in load_file(home / "model.safetensors").items()}
            layers.append((weights["linear.weight"], weights.get("linear.bias"), ACTIVATIONS[activation]))
        elif kind not in ("Transformer", "Normalize"):
            raise ValueError(
                f"The encoder in {folder} has a {kind} module that cannot be used. Choose another."
            )
    if not poolings or not set(poolings) <= set(POOLINGS):
        raise ValueError(f"The encoder in {folder} names no known way of pooling. Choose another.")
    return poolings, layers
