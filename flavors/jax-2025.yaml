# JAX 0.4.38, for the flavors that call what later versions removed. See jax.yaml for the settings that the two share.
parent: base-2025
dockerfile: dockerfiles/jax.Dockerfile
priority: 200
slowUnderEmulation: { stages: [jaxlib-builder, transformer-engine-compiled] }
sources: [jax-2025, xla-2025, flax-2025, transformer-engine-2025]
args:
  # Not JAX_CUDA_ARCHS, which may name GPUs that are newer than CUDA 12.6.
  CUDA_ARCHS: ${JAX_2025_CUDA_ARCHS:-7.0 8.0 8.9 9.0}
  CONSTRAINTS: '2025'
  CPU_ONLY: ${JAX_CPU_BASE:+1}
  # t5x and pax need it.
  TRANSFORMER_ENGINE: released
volatileArgs:
  BAZEL_CACHE: ${BAZEL_CACHE:-}
  BAZEL_RELEASES: ${BAZEL_RELEASES:-}
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, jax, flax, transformer-engine]
    network: none
