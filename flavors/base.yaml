image: nvcr.io/nvidia/cuda-dl-base:26.06-cuda13.3-devel-ubuntu24.04
priority: 800
# These go into pip's configuration in every image, so they must hold no password.
args:
  PIP_INDEX: ${JAX_PIP_INDEX:-}
  PIP_LINKS: ${JAX_PIP_LINKS:-}
# Everything is built on this image, so each refresh would compile JAX again. A new CUDA image or --force renews it.
refresh: never
tests:
  smoke:
    run: [sh, -ec, 'nvcc --version; pip --version; git --version; test -e /opt/nvidia/cudnn/include/cudnn.h']
    network: none
