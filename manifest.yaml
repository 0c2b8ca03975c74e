# The commit of every upstream. `imgbuild bump` moves the pins, and freezes each patch into a file under patches/.
# While a pin is its entry's `release` and has no patches, the recipes compile nothing for it.

jax:
  url: https://github.com/jax-ml/jax.git
  tracking_ref: main
  latest_verified_commit: a1521744c6dc074443fe549f19f48d7197abf759
  mode: git-clone
  release: { version: '0.11.0', commit: a1521744c6dc074443fe549f19f48d7197abf759 }
# XLA has no releases of its own. This is the commit in JAX's released jaxlib: see third_party/xla/revision.bzl in JAX.
xla:
  url: https://github.com/openxla/xla.git
  tracking_ref: main
  latest_verified_commit: 131bf41acb4650e4391a640c3f1859c1c86ad74b
  mode: git-clone
  release: { version: '0.11.0', commit: 131bf41acb4650e4391a640c3f1859c1c86ad74b }
flax:
  url: https://github.com/google/flax.git
  tracking_ref: main
  latest_verified_commit: 18f8f311c275d57f46d95e41b15aa97b454754c0
  mode: git-clone
# At its `release` it is left out of the image. This one is a development version, which has no packages, so
# JAX_TRANSFORMER_ENGINE=1 compiles it.
transformer-engine:
  url: https://github.com/NVIDIA/TransformerEngine.git
  tracking_ref: main
  latest_verified_commit: c39f36d08323152a83a6094d1f14d1b7bfb92efd
  mode: git-clone
  release: { version: '2.19.0.dev0', commit: c39f36d08323152a83a6094d1f14d1b7bfb92efd }

maxtext:
  url: https://github.com/AI-Hypercomputer/maxtext.git
  tracking_ref: main
  latest_verified_commit: 80646f74b4392553216fa309dae7b00f708743a5
  mode: git-clone
equinox:
  url: https://github.com/patrick-kidger/equinox.git
  tracking_ref: main
  latest_verified_commit: 9336d820b2ef66b360fc6cb3611b3da5cefbb14d
  mode: git-clone
jax-triton:
  url: https://github.com/jax-ml/jax-triton.git
  tracking_ref: main
  latest_verified_commit: 892a73db9aa62cfeb6753c9ebb3e5c786c1262ab
  mode: git-clone
levanter:
  url: https://github.com/stanford-crfm/levanter.git
  tracking_ref: main
  latest_verified_commit: 9263f81e8b453241332c2c0b2d2001bfb2d2241c
  mode: git-clone
haliax:
  url: https://github.com/stanford-crfm/haliax.git
  tracking_ref: main
  latest_verified_commit: f41e7d40c63dc486b69c5d854270a9158fe3dd39
  mode: git-clone

t5x:
  url: https://github.com/google-research/t5x.git
  mirror_url: https://github.com/nvjax-svc-0/t5x.git
  tracking_ref: main
  latest_verified_commit: cc342d419ec3e3e9c4bf1df33c82330cafdc1e16
  mode: git-clone
  patches:
    mirror/patch/partial-checkpoint-restore: null # Restores a part of a checkpoint
    mirror/patch/dali-support: null # Input pipelines with DALI
    mirror/patch/t5x_te_in_contrib_noindent: null # Transformer Engine

paxml:
  url: https://github.com/google/paxml.git
  tracking_ref: main
  latest_verified_commit: b397693fb4dd7b49e90ae549105d024644a03665
  mode: git-clone
  patches:
    pull/46/head: null # Transformer Engine
    pull/93/head: null # A switch for its attention in Grok
praxis:
  url: https://github.com/google/praxis.git
  tracking_ref: main
  latest_verified_commit: feeaff19915ca9c3de8b372b7427d15c81f0d757
  mode: git-clone
  patches:
    pull/36/head: null # Transformer Engine
lingvo:
  url: https://github.com/tensorflow/lingvo.git
  tracking_ref: master
  latest_verified_commit: e0be5dc4ce9b89d91c0be343f54c5d7a5b1bcb59
  mode: git-clone

# A release: main also asks for a git repository that has no pin here.
gemma:
  url: https://github.com/google-deepmind/gemma.git
  tracking_ref: v4.0.1
  latest_verified_commit: 70c2e13ff5450ea23e28959338549b0c65dea68a
  mode: git-clone
big-vision:
  url: https://github.com/google-research/big_vision.git
  tracking_ref: main
  latest_verified_commit: 0127fb6b337ee2a27bf4e54dea79cff176527356
  mode: git-clone
common-loop-utils:
  url: https://github.com/google/CommonLoopUtils.git
  tracking_ref: main
  latest_verified_commit: 04ad2f9edbd5c80f2307746d15a947fea43cb5e5
  mode: git-clone
flaxformer:
  url: https://github.com/google/flaxformer.git
  tracking_ref: main
  latest_verified_commit: 399ea3a85e9807ada653fd0de1a9de627eb0acde
  mode: git-clone
panopticapi:
  url: https://github.com/akolesnikoff/panopticapi.git
  tracking_ref: mute
  latest_verified_commit: a698a12deb21e4cf0f99ef0581b2c30c466bf355
  mode: git-clone

# Packages that t5x and pax ask for by a git URL. Each key is the package's name in pip.
airio:
  url: https://github.com/google/airio.git
  tracking_ref: main
  latest_verified_commit: 69897df7d9a427b947a9f7bb4164c7782b43e601
  mode: pip-vcs
clu:
  url: https://github.com/google/CommonLoopUtils.git
  tracking_ref: main
  latest_verified_commit: 04ad2f9edbd5c80f2307746d15a947fea43cb5e5
  mode: pip-vcs
dllogger:
  url: https://github.com/NVIDIA/dllogger.git
  tracking_ref: master
  latest_verified_commit: 0478734ff7be75adde8d160e04872664d1c62e5f
  mode: pip-vcs
fiddle:
  url: https://github.com/google/fiddle.git
  tracking_ref: main
  latest_verified_commit: a54c8b705c79c4f82fe75a7b39dc146e90e3fd03
  mode: pip-vcs
jestimator:
  url: https://github.com/google-research/jestimator.git
  tracking_ref: main
  latest_verified_commit: 326824a477feef6d92e6f44175000907a72899ca
  mode: pip-vcs
optax:
  url: https://github.com/google-deepmind/optax.git
  tracking_ref: main
  latest_verified_commit: 9ed47fd2889030984f38e286aa6c3e269243dd4d
  mode: pip-vcs
orbax-checkpoint:
  url: https://github.com/google/orbax.git
  tracking_ref: main
  latest_verified_commit: 8205f2693ea1792aaf6d96936b333b5ddeeb67d6
  mode: pip-vcs
seqio:
  url: https://github.com/google/seqio.git
  tracking_ref: main
  latest_verified_commit: aaa0e111c5e9d8fb49bfa992f2272a121a95f741
  mode: pip-vcs
