"""Has a Pax learner clip a gradient of length 5 to length 1."""

import importlib

import jax
from paxml import learners
from praxis import base_layer, optimizers, pax_fiddle, schedules

# These bring in the checkpoints, Lingvo's input pipelines and the rest of a training run.
importlib.import_module("paxml.train")
importlib.import_module("paxml.tasks.lm.params.lm_cloud")

schedule = pax_fiddle.Config(schedules.Constant)
optimizer = pax_fiddle.Config(optimizers.Sgd, learning_rate=1.0, lr_schedule=schedule, clip_gradient_norm_to_value=1.0)
config = pax_fiddle.Config(learners.Learner, name="learner", loss_name="loss", optimizer=optimizer)
learner = base_layer.instantiate(config)
with base_layer.JaxContext.new_context():
    clipped, _ = learner.scale_gradients({"x": jax.numpy.array(3.0), "y": jax.numpy.array(4.0)})
assert abs(float(clipped["x"]) - 3 / 5) < 1e-3, clipped
