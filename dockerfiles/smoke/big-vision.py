"""Runs a small vision transformer, and one function of each package that big_vision takes from git."""

import jax
from big_vision.models import vit
from clu import metrics
from flaxformer.components import layer_norm
from panopticapi import utils

key, array = jax.random.key(0), jax.numpy.array

# With no classes it gives its features, which a layer norm has left with a mean square of 1.
model = vit.Model(patch_size=(1, 1), width=8, depth=1, mlp_dim=16, num_heads=2)
(features, _), _ = model.init_with_output(key, array([[[[0.1, 0.5, 0.9]]]]))
assert abs(sum(float(feature) ** 2 for feature in features[0]) / 8 - 1) < 1e-2, features

normalized, _ = layer_norm.T5LayerNorm().init_with_output(key, array([3.0, 3.0]))
assert abs(float(normalized[0]) - 1) < 1e-3, normalized
assert metrics.Average.from_model_output(array([1.0, 3.0])).compute() == 2
assert utils.rgb2id([1, 2, 0]) == 1 + 2 * 256
