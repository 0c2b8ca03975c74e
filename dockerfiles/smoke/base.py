"""Checks out a repository as the recipes do, and on CUDA compiles a kernel that includes cuDNN's and NCCL's headers."""

import os
import subprocess
import tempfile
from pathlib import Path

KERNEL = """
#include <cudnn.h>
#include <nccl.h>
extern "C" __global__ void twice(float *x) { x[threadIdx.x] *= 2; }
"""


def run(*command):
    return subprocess.check_output(command, text=True)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    Path("twice.cu").write_text(KERNEL)
    run("git", "init", "--quiet")
    run("git", "add", "twice.cu")
    run("git", "-c", "user.name=smoke", "-c", "user.email=smoke@localhost", "commit", "--message=Start")
    run("checkout", "smoke-checkout", f"{folder}#{run('git', 'rev-parse', 'HEAD').strip()}")
    assert Path("/opt/smoke-checkout/twice.cu").read_text() == KERNEL
    assert "/opt/venv/" in run("pip", "--version")

    if not os.environ.get("CPU_ONLY"):
        run("nvcc", "--ptx", "-I/opt/nvidia/cudnn/include", "-I/opt/nvidia/nccl/include", "twice.cu")
        assert ".entry twice" in Path("twice.ptx").read_text()
