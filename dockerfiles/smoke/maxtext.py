"""Takes the norm of a tree of parameters, as MaxText's training step does."""

import jax.numpy as jnp
from maxtext.utils import max_utils

norm = float(max_utils.l2norm_pytree({"kernel": jnp.array([3.0]), "bias": jnp.array([4.0])}))
assert abs(norm - 5) < 1e-3, norm
