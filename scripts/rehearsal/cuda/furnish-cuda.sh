#!/usr/bin/env bash
# Runs in the stand-in image. Adds what the recipes expect of the CUDA image.
set -euo pipefail
machine=$(uname -m)
include=usr/include/$machine-linux-gnu lib=usr/lib/$machine-linux-gnu

mkdir -p /usr/local/cuda/{bin,lib64/stubs}
for tool in ptxas cuobjdump nvdisasm; do ln -s /bin/true /usr/local/cuda/bin/$tool; done
ln -s "/$lib/libz.so.1" /usr/local/cuda/lib64/stubs/libcuda.so
install /mnt/nvcc /usr/local/cuda/bin

install-packages <<END
libcudnn9-dev-cuda-13 $include/cudnn_v9.h $lib/libcudnn.so.9
libnccl-dev usr/include/nccl.h $lib/libnccl.so.2
libnvshmem3-dev-cuda-13 usr/include/nvshmem_13/nvshmem.h $lib/nvshmem/13/libnvshmem_host.so usr/bin/nvshmem_13/nvshmem-info
END
