"""One step of a model whose program JAX compiles anew in nearly every process."""

import jax
import jax.numpy as jnp

PENALTIES = {"abs", "square", "cosh", "expm1"}


@jax.jit
def step(weights: jax.Array) -> jax.Array:
    def loss(values: jax.Array) -> jax.Array:
        return jnp.sum(sum(getattr(jnp, name)(values) for name in PENALTIES))

    return weights - 0.1 * jax.grad(loss)(weights)


step(jnp.ones(8))
