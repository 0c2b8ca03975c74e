parent: jax
arch: [amd64]
sources: [jax-triton]
args:
  CPU_ONLY: ${JAX_CPU_BASE:+1}
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, triton]
    network: none
