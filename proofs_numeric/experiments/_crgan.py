"""A small CR-GAN, which turns one image of an object into its view from any angle.

Tian, Peng, Zhao, Zhang and Metaxas, "CR-GAN: learning complete representations for multi-view
generation", IJCAI 2018. An encoder E, a generator G and a discriminator D train on two paths:

    generation        z uniform, view v   →  G(z, v),        which D judges
    reconstruction    views x₁ and x₂     →  G(E(x₁), v₂),   which D judges, and which should be x₂

D is a Wasserstein critic with the gradient penalty of Gulrajani, Ahmed, Arjovsky, Dumoulin and
Courville, "Improved training of Wasserstein GANs", NeurIPS 2017. E and D also estimate the view.

Tian et al. have residual networks, nine one-hot views, and a step for each path in turn. To fit on
a CPU, the layers here are fully connected and one step serves both paths. A view is coded by the
harmonics of its angle, so that G can be asked for angles that it was not trained on.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, l1_loss, mse_loss

from mossart_opt.problem import Floats

_LATENT_SIZE = 32
_HARMONICS = 3
_VIEW_SIZE = 2 * _HARMONICS
#: The images that a step makes on each path.
_RECONSTRUCTED, _GENERATED = 32, 16
_LEARNING_RATE, _ADAM_BETAS = 2e-3, (0.5, 0.99)
_PIXEL_WEIGHT, _PENALTY_WEIGHT = 100.0, 10.0


def best_device() -> str:
    """Return "cuda" if PyTorch finds a GPU, and else "cpu"."""
    return "cuda" if torch.cuda.is_available() else "cpu"


def shrink(images: Floats, side: int) -> Floats:
    """Average images of shape (n, height, width) down to at most ``side`` pixels each way."""
    shape = [min(side, length) for length in images.shape[1:]]
    return np.asarray(adaptive_avg_pool2d(torch.tensor(images), shape).numpy())


class CRGAN:
    """The three networks, for grey images in [0, 1] and angles in radians.

    Parameters
    ----------
    n_pixels : int
    seed : int
        Fixes the first weights and the batches, alike on every device.
    device : str
    """

    def __init__(self, n_pixels: int, seed: int, device: str = "cpu") -> None:
        self._device, self._rng = device, np.random.default_rng(seed)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            code_size = _LATENT_SIZE + _VIEW_SIZE
            self.encoder = _perceptron(n_pixels, 128, 128, code_size).to(device)
            self.generator = _perceptron(code_size, 256, 256, 256, n_pixels).to(device)
            self.discriminator = _perceptron(n_pixels, 128, 128, 1 + _VIEW_SIZE).to(device)

    def fit(self, images: Floats, angles: Floats, steps: int) -> "CRGAN":
        """Train on images of shape (objects, k, height, width), at angles of shape (objects, k)."""
        pixels, views = self._pixels(images), self._view_code(angles)
        n_objects, k = angles.shape
        generating = _adam(self.encoder, self.generator)
        discriminating = _adam(self.discriminator)
        with _one_thread():
            for step in range(steps):
                # The learning rate falls to 0 over the second half.
                for group in (*generating.param_groups, *discriminating.param_groups):
                    group["lr"] = _LEARNING_RATE * min(1, 2 * (1 - step / steps))
                objects = self._rng.integers(n_objects, size=_RECONSTRUCTED)
                first, second = self._rng.integers(k, size=(2, _RECONSTRUCTED))
                source, target = (objects, first), (objects, second)
                real, real_views = pixels[target], views[target]

                latent, estimated_views = self._encode(pixels[source])
                noise = self._tensor(self._rng.uniform(-1, 1, (_GENERATED, _LATENT_SIZE)))
                fake_views = torch.cat([real_views, views[source][:_GENERATED]])
                fake = self._generate(torch.cat([latent, noise]), fake_views)

                _descend(discriminating, self._critic_loss(real, real_views, fake.detach()))
                scores, judged_views = self._discriminate(fake)
                loss = mse_loss(judged_views, fake_views) - scores.mean()
                loss += _PIXEL_WEIGHT * l1_loss(fake[:_RECONSTRUCTED], real)
                _descend(generating, loss + mse_loss(estimated_views, views[source]))
        return self

    def turn(self, images: Floats, angles: Floats) -> Floats:
        """Return the objects in images of shape (..., height, width) at angles of shape (...)."""
        with torch.no_grad():
            pixels = self._generate(self._encode(self._pixels(images))[0], self._view_code(angles))
        return np.asarray((pixels.cpu().numpy() + 1) / 2).reshape(images.shape)

    def _critic_loss(self, real: Tensor, real_views: Tensor, fake: Tensor) -> Tensor:
        """Return the mean of D(fake) − D(real) + 10 (‖∇D(between)‖ − 1)² + D's error in view."""
        n = len(real)
        scores, judged_views = self._discriminate(torch.cat([real, fake]))
        # The last n fakes come from both paths.
        between = torch.lerp(real, fake[-n:], self._tensor(self._rng.random((n, 1))))
        total = self._discriminate(between.requires_grad_())[0].sum()
        (gradient,) = torch.autograd.grad(total, between, create_graph=True)
        penalty = _PENALTY_WEIGHT * (gradient.norm(dim=1) - 1).square().mean()
        wasserstein = scores[n:].mean() - scores[:n].mean()
        return wasserstein + penalty + mse_loss(judged_views[:n], real_views)

    def _encode(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return latent codes, in the cube that the generation path draws from, and the views."""
        latent, views = self.encoder(pixels).split([_LATENT_SIZE, _VIEW_SIZE], dim=-1)
        return latent.tanh(), views

    def _generate(self, latent: Tensor, views: Tensor) -> Tensor:
        return self.generator(torch.cat([latent, views], dim=-1)).tanh()

    def _discriminate(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return how real the images look, and their views."""
        output = self.discriminator(pixels)
        return output[:, 0], output[:, 1:]

    def _pixels(self, images: Floats) -> Tensor:
        return self._tensor(2 * images - 1).flatten(-2)

    def _view_code(self, angles: Floats) -> Tensor:
        phases = angles[..., None] * np.arange(1, _HARMONICS + 1)
        return self._tensor(np.concatenate([np.cos(phases), np.sin(phases)], axis=-1))

    def _tensor(self, values: Floats) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)


def _perceptron(*widths: int) -> nn.Sequential:
    layers = [(nn.Linear(before, after), nn.LeakyReLU(0.2)) for before, after in pairwise(widths)]
    return nn.Sequential(*[layer for pair in layers for layer in pair][:-1])


def _adam(*networks: nn.Module) -> torch.optim.Adam:
    weights = [weight for network in networks for weight in network.parameters()]
    return torch.optim.Adam(weights, _LEARNING_RATE, _ADAM_BETAS, fused=True)


def _descend(optimiser: torch.optim.Adam, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward(inputs=optimiser.param_groups[0]["params"])
    optimiser.step()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Fix the order of sums, as training a GAN amplifies rounding: more cores change nothing."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
