parent: base
priority: 1000
slowUnderEmulation: { stages: [jaxlib-builder, transformer-engine-compiled] }
sources: [jax, xla, flax, transformer-engine]
args:
  # Such as "9.0 10.0". Empty means all that the CUDA image lists.
  CUDA_ARCHS: ${JAX_CUDA_ARCHS:-}
  CPU_ONLY: ${JAX_CPU_BASE:+1}
  # The pinned Transformer Engine has no released packages, so it is left out unless it is asked for.
  TRANSFORMER_ENGINE: ${JAX_TRANSFORMER_ENGINE:+compiled}
volatileArgs:
  # The URL of a remote cache, or "local" for one that stays on the builder.
  BAZEL_CACHE: ${BAZEL_CACHE:-}
  BAZEL_RELEASES: ${BAZEL_RELEASES:-}
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, jax, flax, transformer-engine]
    network: none
  # Off until JAX_SLURM_DIR names a folder that a cluster's nodes share.
  multinode:
    enable: ${JAX_SLURM_DIR:+true}
    arch: [amd64]
    run: [python, /opt/suites/multinode.py]
    mounts: [dockerfiles/suites/multinode.py:/opt/suites/multinode.py]
    timeout: 30m
    retries: 1
    metrics: { processes: { min: 2 } }
    slurm:
      nodes: 2
      gpusPerNode: ${JAX_SLURM_GPUS:-1}
      dir: ${JAX_SLURM_DIR}
      ssh: ${JAX_SLURM_SSH:-}
      partition: ${JAX_SLURM_PARTITION:-}
      runtime: ${JAX_SLURM_RUNTIME:-pyxis}
