"""Runs in the CUDA image. Checks what can be checked with no GPU, and prints the versions that it found."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import jax_plugins.xla_cuda12 as plugin
from jax_cuda12_plugin import _versions

ctypes.CDLL(str(Path(plugin.__file__).with_name("xla_cuda_plugin.so"))).GetPjrtApi

# JAX's plugin finds these libraries by itself, and refuses one that is older than it was built for.
for name in ["cuda_runtime", "cudnn", "cufft", "cusolver", "cupti", "cublas", "cusparse"]:
    found, needed = getattr(_versions, f"{name}_get_version")(), getattr(_versions, f"{name}_build_version")()
    assert found // 100 >= needed // 100, (name, found, needed)
    print(name, found)

nccl = ctypes.c_int()
assert ctypes.CDLL("libnccl.so.2").ncclGetVersion(ctypes.byref(nccl)) == 0
print("nccl", nccl.value)

PROGRAM = """
#include <cudnn.h>
__global__ void twice(float *x) { x[threadIdx.x] *= 2; }
int main() { return cudnnGetVersion() != CUDNN_VERSION; }
"""
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "twice.cu").write_text(PROGRAM)
    subprocess.run(["nvcc", "-arch=sm_90", "twice.cu", "-lcudnn", "-o", "twice"], cwd=folder, check=True)
    subprocess.run(["./twice"], cwd=folder, check=True)
print("nvcc compiled a kernel for sm_90, and linked its program to cuDNN")
