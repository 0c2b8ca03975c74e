"""Takes the loss of a small GPT-2. Untrained, it finds every token about as likely as any other."""

import math

import haliax
import jax
from levanter.models.gpt2 import Gpt2Config
from levanter.models.lm_model import LmExample, compute_next_token_loss

vocabulary = haliax.Axis("vocab", 64)
config = Gpt2Config(seq_len=8, hidden_dim=16, num_layers=2, num_heads=2)
model = config.build(vocabulary, key=jax.random.key(0))
loss = compute_next_token_loss(model, LmExample.causal(haliax.arange(config.Pos))).item()
assert abs(loss - math.log(64)) < 0.2, loss
