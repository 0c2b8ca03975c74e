"""Takes a compiled gradient of a module."""

import equinox as eqx
import jax
import jax.numpy as jnp


class Scale(eqx.Module):
    weight: jax.Array


@eqx.filter_jit
@eqx.filter_grad
def gradient(model, x, y):
    return (model.weight * x - y) ** 2


slope = float(gradient(Scale(jnp.array(1.0)), 2.0, 6.0).weight)
assert abs(slope + 16) < 1e-3, slope
