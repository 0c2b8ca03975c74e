"""Compiles a derivative. On CUDA, also checks that the plugin is jaxlib's version: JAX ignores any other."""

import os
from importlib.metadata import version

import jax

slope = float(jax.jit(jax.grad(lambda x: x**3))(2.0))
assert abs(slope - 12) < 1e-3, slope

if not os.environ.get("CPU_ONLY"):
    cuda = f"jax-cuda{os.environ['CUDA_VERSION'].split('.')[0]}"
    versions = {name: version(name) for name in ("jaxlib", f"{cuda}-plugin", f"{cuda}-pjrt")}
    assert len(set(versions.values())) == 1, versions
