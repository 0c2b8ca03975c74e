"""Checks that T5X uses Transformer Engine on CUDA, and does not ask for it on a CPU."""

import os

from t5x.te_helper import TransformerEngineHelper

assert TransformerEngineHelper.is_enabled_te() == (not os.environ.get("CPU_ONLY")), os.environ["ENABLE_TE"]
