# JAX_CPU_BASE names a plain Ubuntu or Debian image, and builds the family on it without CUDA.
image: ${JAX_CPU_BASE:-nvcr.io/nvidia/cuda-dl-base:26.06-cuda13.3-devel-ubuntu24.04}
priority: 800
args:
  CPU_ONLY: ${JAX_CPU_BASE:+1}
  # These go into pip's configuration in every image, so they must hold no password.
  PIP_INDEX: ${JAX_PIP_INDEX:-}
  PIP_LINKS: ${JAX_PIP_LINKS:-}
# Everything is built on this image, so each refresh would build the whole family again. A new image or --force renews it.
refresh: never
tests:
  smoke:
    run: [python, /opt/smoke/base.py]
    network: none
