"""Runs a small Gemma on two texts that differ in their last token. Only the last prediction may differ."""

import jax
from gemma import modules, transformer

config = transformer.TransformerConfig(
    num_layers=1,
    num_embed=8,
    embed_dim=16,
    hidden_dim=32,
    num_heads=2,
    num_kv_heads=1,
    head_dim=8,
    final_logit_softcap=None,
    attention_types=[modules.AttentionType.GLOBAL],
    use_post_attn_norm=False,
    use_post_ffw_norm=False,
)


def predict(*tokens):
    positions, mask = jax.numpy.array([[0, 1]]), jax.numpy.array([[[True, False], [True, True]]])
    model = transformer.Transformer(config)
    (logits, _), _ = model.init_with_output(jax.random.key(0), jax.numpy.array([tokens]), positions, None, mask)
    return [[float(score) for score in scores] for scores in logits[0]]


one, other = predict(1, 2), predict(1, 3)
assert one[0] == other[0] and one[1] != other[1], (one, other)
