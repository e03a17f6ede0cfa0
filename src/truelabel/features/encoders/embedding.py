"""Embeddings of unit length for texts and images. Each is worked out once, and then comes from the cache."""

import hashlib
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from itertools import dropwhile
from typing import Any

import numpy as np

from truelabel.data.images import Source, decode_all
from truelabel.features.encoders.cache import STORED, Cache
from truelabel.features.encoders.source import Encoder, require

RECIPE = 1  # Counts the changes to this package that change embeddings, so that no stale one is reused.

# Told the medium, and how many of how many items are encoded, not counting those that the cache held.
Watcher = Callable[[str, int, int], None]
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_encoding = threading.Lock()  # a network takes all cores by itself, so threads take turns


@contextmanager
def watched(watcher: Watcher) -> Iterator[None]:
    """Tell `watcher` how far any encoding inside the block has come."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def embed_texts(encoder: Encoder, texts: Sequence[str] | np.ndarray) -> np.ndarray:
    """Return float32 of shape (n_texts, width), with zeros for an empty text."""
    valid = [text.encode(errors="replace") for text in texts]
    keys = [hashlib.sha256(text).digest()[:16] if text else None for text in valid]
    return _embed(encoder, [text.decode() for text in valid], keys)


def embed_images(encoder: Encoder, sources: Sequence[Source], keys: Sequence[bytes | None]) -> np.ndarray:
    """Return float32 of shape (n_images, width), given their `image_keys`, with zeros for the unreadable."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # It warns of odd metadata, and decodes the image.
        return _embed(encoder, sources, keys)


def image_keys(sources: Sequence[Source]) -> list[bytes | None]:
    """Return a hash of each image's bytes, or None where there is no such file."""

    def key(source: Source) -> bytes | None:
        if source is None or isinstance(source, bytes):
            return hashlib.sha256(source).digest()[:16] if source else None
        try:
            if not source.is_file():
                return None
            with source.open("rb", buffering=0) as file:
                total = hashlib.sha256()
                while block := file.read(1 << 16):
                    total.update(block)
                return total.digest()[:16]
        except OSError:
            return None

    return [key(source) for source in sources]


def _embed(encoder: Encoder, items: Sequence[Any], keys: Sequence[bytes | None]) -> np.ndarray:
    require(f"This model's encoder, {encoder.name},")
    from truelabel.features.encoders.hardware import Hardware

    hardware = Hardware.find()
    cache = Cache(f"{encoder.key}-{hardware.precision}-{RECIPE}")
    wanted = {key: item for key, item in zip(keys, items, strict=True) if key is not None}
    vectors = cache.get(list(wanted))
    missing = [key for key in wanted if key not in vectors]
    if encoder.medium == "image":  # A broken file is never in the cache, and no reason to load the network.
        missing = list(dropwhile(lambda key: decode_all([wanted[key]], (2, 2))[1], missing))
    if missing:
        with _encoding:
            vectors |= _encode(encoder, hardware, {key: wanted[key] for key in missing}, cache)
    width = len(next(iter(vectors.values()))) if vectors else _load(encoder, hardware).width
    blank = np.zeros(width, STORED)
    return np.array([blank if key is None else vectors.get(key, blank) for key in keys]).astype(np.float32)


def _encode(
    encoder: Encoder, hardware: Any, items: dict[bytes, Any], cache: Cache
) -> dict[bytes, np.ndarray]:
    """Return the embedding of each readable item, and keep them in the cache as they come."""
    tell, network = _watcher.get() or (lambda *_: None), _load(encoder, hardware)
    keys, done = list(items), 0
    vectors: dict[bytes, np.ndarray] = {}
    tell(encoder.medium, done, len(keys))
    with closing(cache), closing(network.run(list(items.values()))) as batches:
        for positions, found in batches:
            lengths = np.linalg.norm(found, axis=1, keepdims=True)
            if not np.isfinite(lengths).all():
                raise ValueError(
                    f"The encoder {encoder.name!r} gives numbers that are not finite. Use another."
                )
            # Rounded as the cache will round them, so that a second run gives the same result.
            unit = (found / np.maximum(lengths, 1e-30)).astype(STORED)
            new = {keys[i]: vector for i, vector in zip(positions, unit, strict=True) if vector.any()}
            cache.add(new)
            vectors |= new
            tell(encoder.medium, done := done + len(positions), len(keys))
    return vectors


@lru_cache(maxsize=2)
def _load(encoder: Encoder, hardware: Any) -> Any:
    from truelabel.features.encoders.image_network import ImageNetwork
    from truelabel.features.encoders.text_network import TextNetwork

    if encoder.medium == "image":
        return ImageNetwork(encoder.folder(), hardware)
    return TextNetwork(encoder.folder(), hardware, encoder.max_tokens, encoder.characters_a_token)
