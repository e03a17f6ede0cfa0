"""Which encoder is meant, where its files are, and whether they are the ones that a model was fitted with."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

Medium = Literal["text", "image"]

DEFAULTS: dict[Medium, str] = {
    "text": "sentence-transformers/all-MiniLM-L6-v2",
    "image": "facebook/dinov2-small",
}
INSTALL = "In a clone of truelabel, run: pip install '.[encoders]'"

# All that is fetched, and all that decides an embedding. None of it is code or a pickle.
FILES = (
    "config.json",
    "model*.safetensors",
    "model.safetensors.index.json",
    "preprocessor_config.json",
    "tokenizer*",
    "vocab.*",
    "merges.txt",
    "s*piece*.model",
    "special_tokens_map.json",
    "added_tokens.json",
    "modules.json",
    "sentence_bert_config.json",
    "*_Pooling/config.json",
    "*_Dense/config.json",
    "*_Dense/model.safetensors",
)


@dataclass(frozen=True)
class Encoder:
    """A pretrained encoder, as a saved model records it.

    Attributes
    ----------
    name : str
        Its name on Hugging Face, or the full path of its folder.
    medium : {"text", "image"}
    revision : str or None
        Its commit on Hugging Face, or None for a folder.
    fingerprint : str
        The SHA-256 of its files.
    max_tokens : int
        Of one text that are read, where its files name no length.
    characters_a_token : int
        A text is first cut to so many characters for each token. No text has more, so that only spares the tokenizer.
    """

    name: str
    medium: Medium
    revision: str | None
    fingerprint: str
    max_tokens: int = 512
    characters_a_token: int = 20

    @property
    def key(self) -> str:
        """What decides its embeddings. The cache is kept under this name."""
        limits = self.max_tokens, self.characters_a_token
        # Release 0.1.0 had these limits and did not name them, and its caches are still right.
        return self.fingerprint[:32] + ("" if limits == (512, 20) else "-{}-{}".format(*limits))

    @classmethod
    def find(cls, name: str | os.PathLike) -> "Encoder":
        """Return the encoder in a folder, or that of this name on Hugging Face, downloaded if need be."""
        require(f"The encoder {str(name)!r}")
        folder, revision = Path(name).expanduser(), None
        if folder.is_dir():
            name = folder.resolve()
        elif isinstance(name, os.PathLike) or name.startswith((".", "~")) or folder.is_absolute():
            raise FileNotFoundError(f"There is no folder {name}, which was named as the encoder.")
        else:
            folder = _snapshot(name)
            revision = folder.name
        if not (folder / "config.json").is_file() or not any(folder.glob("model*.safetensors")):
            raise ValueError(
                f"The encoder {str(name)!r} lacks config.json or model.safetensors. Use a transformers model "
                "with safetensors weights, as save_pretrained writes it."
            )
        medium: Medium = "image" if (folder / "preprocessor_config.json").is_file() else "text"
        return cls(str(name), medium, revision, _fingerprint(folder))

    def folder(self) -> Path:
        """Return the folder that holds exactly this encoder, downloaded if need be."""
        if self.revision is None:
            folder = Path(self.name)
            if not folder.is_dir():
                raise FileNotFoundError(
                    f"The model was fitted with the encoder in {folder}, and there is no such folder. "
                    "Put it back, or say where it is now with `truelabel predict --encoder`."
                )
        else:
            try:
                folder = _snapshot(self.name, self.revision, offline=True)
                if _fingerprint(folder) == self.fingerprint:
                    return folder
            except OSError:
                pass  # It is not on this machine yet.
            folder = _snapshot(self.name, self.revision)
        if _fingerprint(folder) != self.fingerprint:
            raise ValueError(
                f"The encoder in {folder} has changed since the model was fitted. Restore it, or fit again."
            )
        return folder


def installed() -> bool:
    """Tell whether the extra `encoders` is there."""
    return all(find_spec(name) is not None for name in ("torch", "transformers"))


def require(subject: str) -> None:
    """Refuse to go on without the extra `encoders`."""
    if not installed():
        raise ModuleNotFoundError(f"{subject} needs PyTorch and transformers. {INSTALL}", name="transformers")


def _snapshot(name: str, revision: str | None = None, *, offline: bool = False) -> Path:
    from huggingface_hub import snapshot_download

    try:
        with _no_progress_bars():
            return Path(
                snapshot_download(
                    name, revision=revision, allow_patterns=list(FILES), local_files_only=offline
                )
            )
    except Exception as error:  # Their types differ between the versions of the hub's HTTP client.
        at = f" at revision {revision[:12]}" if revision else ""
        raise OSError(
            f"The encoder {name!r}{at} is no folder here, and cannot be downloaded from Hugging Face "
            f"({type(error).__name__}). Check the name and the connection, or name a folder that holds it."
        ) from error


@contextmanager
def _no_progress_bars() -> Iterator[None]:
    from huggingface_hub import utils

    if utils.are_progress_bars_disabled():
        yield
        return
    utils.disable_progress_bars()
    try:
        yield
    finally:
        utils.enable_progress_bars()


def _fingerprint(folder: Path) -> str:
    total = hashlib.sha256()
    for path in sorted({path for pattern in FILES for path in folder.glob(pattern) if path.is_file()}):
        with path.open("rb") as file:
            total.update(path.relative_to(folder).as_posix().encode())
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()
