"""Stands in for Triton. Its "cubin" is the assembler that the image names, which is an ELF file too."""

import os
from pathlib import Path
from types import SimpleNamespace


def jit(function):
    return function


def compile(source, target):
    return SimpleNamespace(asm={"cubin": Path(os.environ.get("TRITON_PTXAS_PATH", "/bin/true")).read_bytes()})
