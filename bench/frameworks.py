"""Ordinary PyTorch, CuPy and JAX code, timed for bench/fix.py. Prints name and seconds."""

import itertools
import os
import statistics
import time
from collections.abc import Callable

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import cupy  # noqa: E402
import jax  # noqa: E402
import numpy  # noqa: E402
import torch  # noqa: E402
import torchvision  # noqa: E402

ELEMENTS = 512 * 2**20 // 4


def report(name: str, work: Callable[[], object], repeats: int = 9) -> None:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
        del result  # Freeing it is not part of the copy.
    print(f"{name}\t{statistics.median(seconds)}")


def main() -> None:
    sources = [torch.rand(ELEMENTS) for _ in range(2)]
    hosts = itertools.cycle(sources)
    pinned = sources[0].pin_memory()
    device = pinned.cuda()
    report("PyTorch pinned .cuda()", pinned.cuda)
    report("PyTorch .cuda()", lambda: next(hosts).cuda())
    report("PyTorch pin_memory().cuda()", lambda: next(hosts).pin_memory().cuda())
    report("PyTorch .cpu()", device.cpu)
    if not torch.equal(sources[1].cuda().cpu(), sources[1]):
        raise RuntimeError("a round trip changed the data")

    array = cupy.asarray(sources[0].numpy())
    report("CuPy asarray", lambda: cupy.asarray(next(hosts).numpy()), 5)
    report("CuPy asnumpy", lambda: cupy.asnumpy(array), 5)
    report("JAX device_put", lambda: jax.device_put(next(hosts).numpy()).block_until_ready(), 5)
    fresh = [jax.device_put(sources[0].numpy()).block_until_ready() for _ in range(5)]
    report("JAX to NumPy", lambda: numpy.asarray(fresh.pop()), 5)

    model = torchvision.models.resnet50().cuda().eval().half()
    batches = itertools.cycle([torch.rand(128, 3, 224, 224) for _ in range(6)])
    with torch.no_grad():
        report(
            "ResNet-50 inference step, batch 128", lambda: model(next(batches).cuda().half()), 31
        )


if __name__ == "__main__":
    main()
