"""Checks that T5X or Pax uses Transformer Engine on CUDA, and fails when ENABLE_TE=1 asks for one that is missing."""

import importlib
import importlib.util
import os
import runpy
import sys
import unittest
from unittest import mock

if importlib.util.find_spec("t5x"):
    names = ["t5x.te_helper"]
else:
    # Praxis's helper and its layers import each other, so they are loaded in the order of a training run.
    importlib.import_module("praxis.layers")
    names = [f"{package}.contrib.gpu.scripts_gpu.te_helper" for package in ("paxml", "praxis")]

for name in names:
    helper = importlib.import_module(name)
    assert helper.TransformerEngineHelper.is_enabled_te() == (not os.environ.get("CPU_ONLY")), name

    hidden = {module: None for module in sys.modules if module.startswith("transformer_engine")}
    with mock.patch.dict(sys.modules, hidden), mock.patch.dict(os.environ, ENABLE_TE="1"):
        with unittest.TestCase().assertRaisesRegex(ImportError, "ENABLE_TE is set"):
            runpy.run_path(helper.__file__)
