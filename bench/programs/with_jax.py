"""Faults of whole programs in JAX."""

import jax
import jax.numpy as jnp
from steps import Step, main

latest: list[jax.Array] = []


def springs(fixed: bool) -> Step:
    def advance(place: jax.Array, speed: jax.Array) -> tuple[jax.Array, jax.Array]:
        for _ in range(10):
            speed = speed - 0.01 * jnp.sin(place) - 0.001 * speed  # HERE springs launch-bound
            place = place + 0.01 * speed
        return place, speed

    chosen = jax.jit(advance) if fixed else advance
    latest[:] = jnp.ones(4096), jnp.zeros(4096)

    def step(_: int) -> None:
        latest[:] = chosen(*latest)

    return step


def logged_descent(fixed: bool) -> Step:
    data = jax.random.normal(jax.random.key(0), (8192, 2048))
    latest[:] = [jnp.full((2048, 512), 0.01)]

    @jax.jit
    def descend(weights: jax.Array, data: jax.Array) -> tuple[jax.Array, jax.Array]:
        loss, slope = jax.value_and_grad(lambda w: jnp.mean(jnp.tanh(data @ w) ** 2))(weights)
        return weights - 0.1 * slope, loss

    def step(_: int) -> None:
        for _ in range(4):
            latest[0], loss = descend(latest[0], data)
            if not fixed:
                float(loss)  # HERE logged_descent blocking-sync

    return step


main(globals(), lambda: jax.block_until_ready(latest))
