"""An image encoder, fed at the size and scale that its preprocessor's settings name."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from truelabel.data.images import Size, Source, open_image, pixels
from truelabel.features.encoders.hardware import Hardware
from truelabel.features.encoders.loading import load_model, settings

BATCH = {"cpu": 2, "mps": 32, "cuda": 256}


class ImageNetwork:
    """Encodes images, scaled to cover the network's input. No margin is cut off: a label may concern it."""

    def __init__(self, folder: Path, hardware: Hardware) -> None:
        model, config = load_model(folder), settings(folder / "preprocessor_config.json")
        model = getattr(model, "vision_model", model)
        if model.main_input_name != "pixel_values":
            raise ValueError(
                f"The encoder in {folder} reads neither texts nor images. Choose another encoder."
            )
        self.model, self.hardware, self.size = hardware.prepare(model), hardware, _size(config)
        mean, deviation = (
            torch.tensor(
                config.get(name, 0.5) if config.get("do_normalize", True) else plain, device=hardware.device
            )
            for name, plain in (("image_mean", 0.0), ("image_std", 1.0))
        )
        self.factor = (
            config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1
        ) / deviation
        self.shift = -mean / deviation

    @property
    def width(self) -> int:
        """The length of an embedding."""
        return self._encode(np.zeros((1, *self.size, 3), np.uint8)).shape[1]

    def run(self, sources: Sequence[Source]) -> Iterator[tuple[list[int], np.ndarray]]:
        """Yield the positions of some images with their embeddings, which are zeros for the unreadable."""

        def encode(part: slice) -> tuple[list[int], np.ndarray]:
            images, unreadable = np.zeros((part.stop - part.start, *self.size, 3), np.uint8), []
            for i, source in enumerate(sources[part]):
                try:
                    images[i] = pixels(open_image(source, self.size), self.size)
                except OSError:
                    unreadable.append(i)
            found = self._encode(images)
            found[unreadable] = 0
            return list(range(part.start, part.stop)), found

        step, count = BATCH[self.hardware.device], len(sources)
        return self.hardware.each(encode, (slice(i, min(i + step, count)) for i in range(0, count, step)))

    def _encode(self, images: np.ndarray) -> np.ndarray:
        with self.hardware.running():
            scaled = torch.from_numpy(images).to(self.hardware.device) * self.factor + self.shift
            output = self.model(pixel_values=scaled.permute(0, 3, 1, 2))
            pooled, hidden = output.get("pooler_output"), output["last_hidden_state"]
            if pooled is None:
                pooled = hidden[:, 0] if hidden.ndim == 3 else hidden.mean(dim=(2, 3))
            return pooled.flatten(1).float().cpu().numpy()


def _size(config: dict[str, Any]) -> Size:
    size = (config.get("do_center_crop", True) and config.get("crop_size")) or config.get("size") or 224
    if isinstance(size, dict):
        return (size["height"], size["width"]) if "height" in size else (size["shortest_edge"],) * 2
    return size, size
