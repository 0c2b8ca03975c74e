# The base of the flavors that stay in January 2025. See base.yaml for the settings that the two share.
image: ${JAX_CPU_BASE:-nvcr.io/nvidia/cuda-dl-base:24.11-cuda12.6-devel-ubuntu24.04}
dockerfile: dockerfiles/base.Dockerfile
priority: 100
args:
  CPU_ONLY: ${JAX_CPU_BASE:+1}
  PIP_INDEX: ${JAX_PIP_INDEX:-}
  PIP_LINKS: ${JAX_PIP_LINKS:-}
  # pip sees PyPI as it was at this time.
  PIP_DATE: '2025-01-17T00:00:00Z'
  # TensorFlow 2.18 and NumPy 1 have no wheels for a newer one.
  NEWEST_PYTHON: '3.12'
refresh: never
tests:
  smoke:
    run: [python, /opt/smoke/base.py]
    network: none
