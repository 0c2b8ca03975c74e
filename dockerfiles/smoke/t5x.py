"""Takes one step of T5X's Adafactor, which moves a weight against its gradient by the learning rate."""

import jax
from t5x import adafactor

optimizer = adafactor.Adafactor(learning_rate=0.1, factored=False).create({"weight": jax.numpy.array(1.0)})
weight = float(optimizer.apply_gradient({"weight": jax.numpy.array(5.0)}).target["weight"])
assert abs(weight - 0.9) < 1e-3, weight
