"""Builds a linear layer from its configuration, with every weight at 2, and runs it."""

import jax
from praxis import base_layer, layers, pax_fiddle

twos = base_layer.WeightInit.Constant(2.0)
layer = base_layer.instantiate(pax_fiddle.Config(layers.Linear, input_dims=2, output_dims=1, params_init=twos))
inputs = jax.numpy.array([1.0, 3.0])
outputs = layer.apply(layer.init(jax.random.key(0), inputs), inputs)
assert float(outputs[0]) == 8, outputs
