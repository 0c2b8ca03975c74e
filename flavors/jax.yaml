parent: base
priority: 1000
slowUnderEmulation: { unlessReleased: [jax, xla, transformer-engine] }
sources: [jax, xla, flax, transformer-engine]
args:
  # Such as "9.0 10.0". Empty means all that the CUDA image lists.
  CUDA_ARCHS: ${JAX_CUDA_ARCHS:-}
  # Any value adds Transformer Engine where it would be left out: when it is at its release.
  WITH_TRANSFORMER_ENGINE: ${JAX_TRANSFORMER_ENGINE:-}
volatileArgs:
  # The URL of a remote cache, or "local" for one that stays on the builder.
  BAZEL_CACHE: ${BAZEL_CACHE:-}
  BAZEL_RELEASES: ${BAZEL_RELEASES:-}
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, jax, flax, transformer-engine]
    network: none
