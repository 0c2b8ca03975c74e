"""Loads the compiled library and asks it for its kernels. Running one would need a GPU."""

import importlib
from pathlib import Path

if Path("/opt/requirements.d/transformer-engine.in").exists():
    # The first import loads the second's shared libraries.
    importlib.import_module("transformer_engine.jax")
    kernels = importlib.import_module("transformer_engine_jax").registrations()
    assert any(name.startswith("te_fused_attn_forward") for name in kernels), sorted(kernels)
else:
    print("This image was built without Transformer Engine.")
