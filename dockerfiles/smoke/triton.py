"""Compiles a kernel for a GPU, and traces a call to it from JAX. Running it would need that GPU."""

import jax
import jax_triton
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def twice(source, target):
    offsets = tl.arange(0, 8)
    tl.store(target + offsets, tl.load(source + offsets) * 2)


source = ASTSource(twice, signature={"source": "*fp32", "target": "*fp32"})
compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32))
assert compiled.asm["cubin"].startswith(b"\x7fELF")

vector = jax.ShapeDtypeStruct((8,), "float32")
result = jax.eval_shape(lambda x: jax_triton.triton_call(x, kernel=twice, out_shape=vector, grid=1), vector)
assert result.shape == (8,), result
