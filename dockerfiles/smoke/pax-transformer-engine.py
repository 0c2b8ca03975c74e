"""Checks that Paxml and Praxis use Transformer Engine on CUDA, and do not ask for it on a CPU."""

import importlib
import os

# Praxis's helper and its layers import each other, which works only when the layers come first.
importlib.import_module("praxis.layers")

for package in ("paxml", "praxis"):
    helper = importlib.import_module(f"{package}.contrib.gpu.scripts_gpu.te_helper").TransformerEngineHelper
    assert helper.is_enabled_te() == (not os.environ.get("CPU_ONLY")), f"{package}: {os.environ['ENABLE_TE']}"
