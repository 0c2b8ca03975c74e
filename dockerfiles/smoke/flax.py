"""Makes and applies a layer with each of Flax's two APIs."""

import jax
import jax.numpy as jnp
from flax import linen, nnx

inputs, ones = jnp.array([4.0, 5.0]), linen.initializers.ones

outputs, _ = linen.Dense(1, kernel_init=ones).init_with_output(jax.random.key(0), inputs)
assert float(outputs[0]) == 9, outputs

outputs = nnx.Linear(2, 1, kernel_init=ones, rngs=nnx.Rngs(0))(inputs)
assert float(outputs[0]) == 9, outputs
