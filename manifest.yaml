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

# The rest stay in January 2025, when they last worked together. `imgbuild bump` moves one only when it is named.
jax-2025:
  url: https://github.com/jax-ml/jax.git
  tracking_ref: main
  latest_verified_commit: c4e3f5a3563e4ef34ba8c4dfa797ca4a47c17188
  mode: git-clone
  frozen: true
  as: jax
  release: { version: '0.4.38', commit: c4e3f5a3563e4ef34ba8c4dfa797ca4a47c17188 }
xla-2025:
  url: https://github.com/openxla/xla.git
  tracking_ref: main
  latest_verified_commit: 20a482597b7dd3067b26ca382b88084ee5a21cf7
  mode: git-clone
  frozen: true
  as: xla
  release: { version: '0.4.38', commit: 20a482597b7dd3067b26ca382b88084ee5a21cf7 }
# Flax 0.10.2.
flax-2025:
  url: https://github.com/google/flax.git
  tracking_ref: main
  latest_verified_commit: d89c955d1faac9dd2162a0c674f7897f2c53f54d
  mode: git-clone
  frozen: true
  as: flax
transformer-engine-2025:
  url: https://github.com/NVIDIA/TransformerEngine.git
  tracking_ref: main
  latest_verified_commit: e5edd6cc3d5a868bb3fe4e81088d22aab505a30d
  mode: git-clone
  frozen: true
  as: transformer-engine
  release: { version: '1.13.0', commit: e5edd6cc3d5a868bb3fe4e81088d22aab505a30d }

levanter:
  url: https://github.com/stanford-crfm/levanter.git
  tracking_ref: main
  latest_verified_commit: 55810626fe2df6c44a65cc432034839b1f9821b2
  mode: git-clone
  frozen: true
haliax:
  url: https://github.com/stanford-crfm/haliax.git
  tracking_ref: main
  latest_verified_commit: 81bbb7887704eeb0e016a47508ea8963f38686be
  mode: git-clone
  frozen: true

t5x:
  url: https://github.com/google-research/t5x.git
  mirror_url: https://github.com/nvjax-svc-0/t5x.git
  tracking_ref: main
  latest_verified_commit: a1867702a42f856e00187117aa8dc80290760f0c
  mode: git-clone
  frozen: true
  patches:
    mirror/patch/partial-checkpoint-restore: null # Restores a part of a checkpoint
    mirror/patch/dali-support: null # Input pipelines with DALI
    mirror/patch/t5x_te_in_contrib_noindent: null # Transformer Engine

paxml:
  url: https://github.com/google/paxml.git
  tracking_ref: main
  latest_verified_commit: 5827e249618bd28997c3ab936395c37c89e30889
  mode: git-clone
  frozen: true
  patches:
    pull/46/head: null # Transformer Engine
    pull/93/head: null # A switch for its attention in Grok
praxis:
  url: https://github.com/google/praxis.git
  tracking_ref: main
  latest_verified_commit: 0350fa01cf40e8cdb3f12feb1354055b6dc14215
  mode: git-clone
  frozen: true
  patches:
    pull/36/head: null # Transformer Engine
lingvo:
  url: https://github.com/tensorflow/lingvo.git
  tracking_ref: master
  latest_verified_commit: a4fbd33060ff3c5d2b6b9f17cd36836ea5dbe72b
  mode: git-clone
  frozen: true

gemma:
  url: https://github.com/google-deepmind/gemma.git
  tracking_ref: main
  latest_verified_commit: 59bd89bc18c2fc7cf830c13f6a24d2584342cfbd
  mode: git-clone
  frozen: true
big-vision:
  url: https://github.com/google-research/big_vision.git
  tracking_ref: main
  latest_verified_commit: e628ab42087e3d3c1e4a6fea8709f679d98b04e2
  mode: git-clone
  frozen: true
common-loop-utils:
  url: https://github.com/google/CommonLoopUtils.git
  tracking_ref: main
  latest_verified_commit: b4e47eb9cff0c03d15df918a1877d0fd592e8ada
  mode: git-clone
  frozen: true
flaxformer:
  url: https://github.com/google/flaxformer.git
  tracking_ref: main
  latest_verified_commit: 399ea3a85e9807ada653fd0de1a9de627eb0acde
  mode: git-clone
  frozen: true
panopticapi:
  url: https://github.com/akolesnikoff/panopticapi.git
  tracking_ref: mute
  latest_verified_commit: a698a12deb21e4cf0f99ef0581b2c30c466bf355
  mode: git-clone
  frozen: true

# Packages that t5x and pax ask for by a git URL. Each key is the package's name in pip. pip resolves such a URL at its
# branch's tip, so those whose tips can ask for a newer JAX are checked out instead.
airio:
  url: https://github.com/google/airio.git
  tracking_ref: main
  latest_verified_commit: 37109ff0d1059f885b9b11ef9058eca5d219d7cb
  mode: git-clone
  frozen: true
clu:
  url: https://github.com/google/CommonLoopUtils.git
  tracking_ref: main
  latest_verified_commit: b4e47eb9cff0c03d15df918a1877d0fd592e8ada
  mode: git-clone
  frozen: true
# Optax 0.2.4.
optax:
  url: https://github.com/google-deepmind/optax.git
  tracking_ref: main
  latest_verified_commit: 1b07700e9c3c4e07a1507562710079937c393bea
  mode: git-clone
  frozen: true
orbax-checkpoint:
  url: https://github.com/google/orbax.git
  tracking_ref: main
  latest_verified_commit: 6ed02f3fd22fd8f0116c568896a2e1c9165f7995
  mode: git-clone
  frozen: true
seqio:
  url: https://github.com/google/seqio.git
  tracking_ref: main
  latest_verified_commit: b26111b4c184916878b54c7320b7938febc7542b
  mode: git-clone
  frozen: true
dllogger:
  url: https://github.com/NVIDIA/dllogger.git
  tracking_ref: master
  latest_verified_commit: 0540a43971f4a8a16693a9de9de73c1072020769
  mode: pip-vcs
  frozen: true
fiddle:
  url: https://github.com/google/fiddle.git
  tracking_ref: main
  latest_verified_commit: d45d7cae1a2d117deb8ee9c2f34e4ba7820d34f0
  mode: pip-vcs
  frozen: true
jestimator:
  url: https://github.com/google-research/jestimator.git
  tracking_ref: main
  latest_verified_commit: 326824a477feef6d92e6f44175000907a72899ca
  mode: pip-vcs
  frozen: true
