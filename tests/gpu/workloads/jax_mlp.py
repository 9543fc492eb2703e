"""A few steps of gradient descent on a small network, compiled by XLA."""

import os

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"  # so that every run picks the same kernels

import jax
import numpy
from digest import print_digest


def loss(weights, x):
    hidden = x
    for matrix in weights:
        hidden = jax.nn.gelu(hidden @ matrix)
    return -(jax.nn.log_softmax(hidden) * x).mean()


@jax.jit
def step(weights, x):
    return [matrix - 0.1 * slope for matrix, slope in zip(weights, jax.grad(loss)(weights, x), strict=True)]


random = numpy.random.default_rng(0)
weights = [random.normal(0, 0.03, (1024, 1024)).astype("float32") for _ in range(4)]
batch = random.normal(0, 1, (4096, 1024)).astype("float32")
for _ in range(3):
    weights = step(weights, batch)
print_digest(map(numpy.asarray, weights))
