#!/usr/bin/env python3
"""Trains a small Equinox network to fit a sine wave, with no data set and no network.

Prints its metrics as JSON. In a suite it also writes them to IMGBUILD_RESULTS, where the flavor's bounds judge them.
"""

import json
import os
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import optax

STEPS = 500
optimizer = optax.adam(optax.cosine_decay_schedule(1e-2, STEPS))


def sample(key):
    x = jax.random.uniform(key, (256, 1), minval=-jnp.pi, maxval=jnp.pi)
    return x, jnp.sin(2 * x)


@eqx.filter_jit
def loss(model, x, y):
    return jnp.mean((jax.vmap(model)(x) - y) ** 2)


@eqx.filter_jit
def step(model, state, key):
    updates, state = optimizer.update(eqx.filter_grad(loss)(model, *sample(key)), state)
    return eqx.apply_updates(model, updates), state


model_key, test_key, *batch_keys = jax.random.split(jax.random.key(0), STEPS + 2)
model = eqx.nn.MLP(1, 1, width_size=32, depth=2, activation=jnp.tanh, key=model_key)
state = optimizer.init(eqx.filter(model, eqx.is_array))
held_out = sample(test_key)

initial_loss = float(loss(model, *held_out))
for key in batch_keys:
    model, state = step(model, state, key)

metrics = json.dumps({"initial_loss": initial_loss, "final_loss": float(loss(model, *held_out))})
print(metrics)
if results := os.environ.get("IMGBUILD_RESULTS"):
    Path(results, "sine_metrics.json").write_text(metrics)
