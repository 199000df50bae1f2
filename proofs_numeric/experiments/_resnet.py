"""The features of a pretrained ResNet-18, computed straight from its weights.

He, Zhang, Ren and Sun, "Deep residual learning for image recognition", CVPR 2016. The weights have
the names that timm and torchvision give them. Neither is needed, so any build of PyTorch will do.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from mossart_opt.problem import Floats, InputError

_FILE = "model.safetensors"
#: Images are enlarged to the side that those of Sedghi et al. have.
_SIDE = 128
_BATCH = 16
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_NORM_PARTS = ("running_mean", "running_var", "weight", "bias")


def _blocks() -> Iterator[tuple[str, int, int]]:
    """Yield each residual block's name, and its channels in and out."""
    for stage, width in enumerate((64, 128, 256, 512), 1):
        yield f"layer{stage}.0", max(64, width // 2), width
        yield f"layer{stage}.1", width, width


def weight_shapes() -> dict[str, tuple[int, ...]]:
    """Return the shape of each array that the features need, by name."""
    layers = {("conv1", "bn1"): (64, 3, 7, 7)}
    for block, before, after in _blocks():
        layers[f"{block}.conv1", f"{block}.bn1"] = after, before, 3, 3
        layers[f"{block}.conv2", f"{block}.bn2"] = after, after, 3, 3
        if before != after:
            layers[f"{block}.downsample.0", f"{block}.downsample.1"] = after, before, 1, 1
    shapes: dict[str, tuple[int, ...]] = {}
    for (convolution, norm), shape in layers.items():
        shapes[f"{convolution}.weight"] = shape
        shapes |= {f"{norm}.{part}": shape[:1] for part in _NORM_PARTS}
    return shapes


class ResNet18:
    """Maps grey images to the 512 features under the network's classifier.

    Parameters
    ----------
    repository : str
        The model's name on the Hugging Face hub.
    folder : Path or None
        Holds ``model.safetensors``. Without one, that file comes from the hub, or its cache.
    device : str
    """

    def __init__(self, repository: str, folder: Path | None, device: str) -> None:
        remedy = f"Pass --weights FOLDER, where FOLDER holds the {_FILE} of {repository}."
        try:
            path = folder / _FILE if folder else hf_hub_download(repository, _FILE)
        except Exception as error:  # the hub's errors share no base class
            raise InputError(f"Could not download {repository} ({error}). {remedy}") from None
        try:
            found = load_file(path)
        except (OSError, SafetensorError) as error:
            raise InputError(f"Cannot read {path} ({error}). {remedy}") from None
        shapes = weight_shapes()
        for name, shape in shapes.items():
            if name not in found or found[name].shape != shape:
                raise InputError(f"{path} is no ResNet-18: it lacks {name} of {shape}. {remedy}")
        self._weights = {name: found[name].to(device, torch.float32) for name in shapes}
        self._device = device

    def __call__(self, images: Floats) -> Floats:
        """Return features of shape (n, 512) for images of shape (n, height, width) in [0, 1]."""
        pixels = torch.tensor(images[:, None], dtype=torch.float32, device=self._device)
        features = torch.cat([self._forward(batch) for batch in pixels.split(_BATCH)])
        return np.asarray(features.cpu().numpy())

    def _forward(self, grey: Tensor) -> Tensor:
        mean, std = grey.new_tensor([_IMAGENET_MEAN, _IMAGENET_STD])[..., None, None]
        x = (functional.interpolate(grey, _SIDE, mode="bilinear") - mean) / std
        x = x.contiguous(memory_format=torch.channels_last)
        x = functional.max_pool2d(self._layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
        for block, before, after in _blocks():
            y = self._layer(x, f"{block}.conv1", f"{block}.bn1", after // before).relu()
            if before != after:
                x = self._layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
            x = (x + self._layer(y, f"{block}.conv2", f"{block}.bn2", 1)).relu()
        return x.mean(dim=(2, 3))

    def _layer(self, x: Tensor, convolution: str, norm: str, stride: int) -> Tensor:
        kernel = self._weights[f"{convolution}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        return functional.batch_norm(x, *(self._weights[f"{norm}.{part}"] for part in _NORM_PARTS))
