"""Loads the compiled library and asks it for its kernels. Running one would need a GPU."""

import importlib
from importlib.metadata import version
from pathlib import Path

if Path("/opt/requirements.d/transformer-engine.in").exists():
    # The first import loads the second's shared libraries.
    importlib.import_module("transformer_engine.jax")
    # Version 1 keeps its binding inside the package.
    package = "transformer_engine." if version("transformer-engine").startswith("1.") else ""
    kernels = importlib.import_module(f"{package}transformer_engine_jax").registrations()
    assert any(name.startswith("te_fused_attn_forward") for name in kernels), sorted(kernels)
else:
    print("This image was built without Transformer Engine.")
