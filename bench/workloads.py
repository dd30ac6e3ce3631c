#!/usr/bin/env python3
"""Small programs as people write them in each framework, for `gpuwhy trace` to look at."""

import sys
from collections.abc import Callable

import numpy as np


def torch_training(steps: int = 100) -> None:
    import torch
    from torch import nn

    layers = [nn.Conv2d(3, 32, 3, stride=2), nn.ReLU(), nn.Conv2d(32, 64, 3, stride=2), nn.ReLU()]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    images, labels = torch.randn(64, 3, 224, 224), torch.randint(10, (64,))
    for _ in range(steps):
        loss = nn.functional.cross_entropy(model(images.cuda()), labels.cuda())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()


def torch_profiled() -> None:
    """Writes a profiler trace, such as examples/training-trace.json.gz."""
    from torch.profiler import ProfilerActivity, profile

    torch_training(2)
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        torch_training(5)
    profiler.export_chrome_trace(sys.argv[2])


def cupy_solver() -> None:
    import cupy

    grid = cupy.zeros((256, 256), dtype=np.float32)
    grid[0] = 1
    for _ in range(3000):
        inner = (grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]) / 4
        if float(abs(inner - grid[1:-1, 1:-1]).max()) < 1e-9:
            break
        grid[1:-1, 1:-1] = inner


def jax_training() -> None:
    import jax
    import jax.numpy as jnp

    def step(weights: jax.Array, batch: jax.Array) -> jax.Array:
        return weights - 0.01 * jax.grad(lambda w: jnp.mean(jnp.tanh(batch @ w) ** 2))(weights)

    compiled = jax.jit(step)
    weights, batch = jnp.ones((2048, 2048)), np.ones((4096, 2048), dtype=np.float32)
    for _ in range(100):
        weights = compiled(weights, batch)
    weights.block_until_ready()


WORKLOADS: dict[str, Callable[[], None]] = {
    "torch": torch_training,
    "profiled": torch_profiled,
    "cupy": cupy_solver,
    "jax": jax_training,
}

if __name__ == "__main__":
    WORKLOADS[sys.argv[1]]()
